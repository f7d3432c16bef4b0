package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

func linkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "link [DIR]",
		Short: `Install the commands "hadoop" and "mapred", as links to this one`,
		Long: `Install the commands "hadoop" and "mapred" in DIR, as symbolic links to this
binary. DIR is by default the directory of this binary. An existing command,
such as Hadoop's own, is never replaced.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			binary, err := os.Executable()
			if err != nil {
				return err
			}
			dir := filepath.Dir(binary)
			if len(args) > 0 {
				dir = args[0]
			}
			for _, name := range []string{"hadoop", "mapred"} {
				if err := link(binary, filepath.Join(dir, name)); err != nil {
					return fmt.Errorf("%w; name another directory on your PATH", err)
				}
			}
			cmd.PrintErrf("tusk: installed hadoop and mapred in %s\n", dir)
			return nil
		},
	}
}

// link makes path a symbolic link to binary, unless path leads there already.
func link(binary, path string) error {
	ours, err := os.Stat(binary)
	if err != nil {
		return err
	}
	if existing, err := os.Stat(path); err == nil && os.SameFile(ours, existing) {
		return nil
	}
	return os.Symlink(binary, path)
}
