package fsshell

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/output"
)

const (
	completionTimeout = time.Second
	maxCompletions    = 1000
)

// complete provides tab completion of a verb's flags and paths. It never starts a cluster.
func (v *verb) complete(cmd *cobra.Command, args []string, word string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if strings.HasPrefix(word, "-") {
		var flags []cobra.Completion
		for _, f := range v.flags {
			if strings.HasPrefix(f.name, word) {
				flags = append(flags, cobra.CompletionWithDesc(f.name, f.help))
			}
		}
		return flags, cobra.ShellCompDirectiveNoFileComp
	}
	first := !slices.ContainsFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if local := strings.Index(v.operands, "LOCAL"); local == 0 && first || local > 0 && !first {
		return nil, cobra.ShellCompDirectiveDefault
	}
	paths := completePath(cmd.Context(), cmp.Or(word, "/"))
	switch {
	case len(paths) == 0 && strings.Contains(v.operands, "LOCAL"):
		return nil, cobra.ShellCompDirectiveDefault
	case len(paths) == 1 && strings.HasSuffix(paths[0], "/"):
		return paths, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return paths, cobra.ShellCompDirectiveNoFileComp
}

// completePath returns the cluster's paths that start with word, or none on any error.
func completePath(ctx context.Context, word string) (paths []string) {
	cfg, err := client.LoadConfig()
	if err != nil {
		return nil
	}
	files, err := client.New(cfg)
	if err != nil {
		return nil
	}
	defer files.Close()
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	dir, prefix := path.Split(word)
	for entry, err := range files.List(ctx, cmp.Or(dir, ".")) {
		if err != nil || len(paths) == maxCompletions {
			break
		}
		// Skip names with control characters, because the completion protocol is delimited by newlines and
		// tabs.
		if name := entry.Name(); strings.HasPrefix(name, prefix) && name == output.Printable(name) {
			if entry.IsDir() {
				name += "/"
			}
			paths = append(paths, dir+name)
		}
	}
	return paths
}
