// Package plan checks a job's paths and cuts its input into splits. It only
// reads the file system.
package plan

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/internal/fspath"
	"github.com/tusk/tusk/internal/glob"
	"github.com/tusk/tusk/internal/jobconf"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	maxMaps = 1_000_000
	// parallelOpens bounds the files whose blocks are being asked for.
	parallelOpens = 16
)

var errTooManyMaps = fault.Limit.Errorf("the input makes more than %d splits; use fewer files or a larger split size", maxMaps)

// A Plan is what a job will read, and where it may write.
type Plan struct {
	Settings jobconf.Settings
	// Splits are in the order of their maps: longest first, as in Hadoop.
	Splits []Split
	// Nearest is the deepest folder above the output that exists. The submitter
	// must be able to write there, so temporary files can go there too.
	Nearest string
}

// Make plans a job as the user of files, or says why it cannot run.
func Make(ctx context.Context, files *client.Client, spec *jobpb.JobSpec) (*Plan, error) {
	settings, err := jobconf.Parse(spec.GetConfig())
	if err != nil {
		return nil, err
	}
	l := lister{files: files, spec: spec, recursive: settings.Recursive}
	for _, input := range spec.GetInputs() {
		if err := l.addInput(ctx, input); err != nil {
			return nil, err
		}
	}
	p := &Plan{Settings: settings}
	if p.Nearest, err = checkOutput(ctx, files, spec); err != nil {
		return nil, err
	}
	p.Splits, err = splitAll(ctx, files, l.found, settings)
	return p, err
}

// A lister finds the files that a job's inputs stand for.
type lister struct {
	files     *client.Client
	spec      *jobpb.JobSpec
	recursive bool
	found     []*client.FileInfo
}

func hidden(name string) bool {
	return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") || strings.HasSuffix(name, fspath.CopyingSuffix)
}

func (l *lister) addInput(ctx context.Context, input string) error {
	matches, err := l.files.Glob(ctx, input)
	switch pattern := glob.IsPattern(input); {
	case err != nil:
		return err
	case len(matches) == 0 && pattern:
		return fault.NotFound.Errorf("input pattern %s matches no files", input)
	case len(matches) == 0:
		return fault.NotFound.Errorf("input path %s does not exist", input)
	case pattern:
		matches = slices.DeleteFunc(matches, func(m *client.FileInfo) bool { return hidden(m.Name()) })
	}
	for _, m := range matches {
		if err := l.add(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (l *lister) add(ctx context.Context, info *client.FileInfo) error {
	if output := l.spec.GetOutput(); l.spec.GetOverwrite() && fspath.Within(info.Path(), output) {
		return fault.Invalid.Errorf("output %s holds the input %s, and will not be overwritten; choose another output", output, info.Path())
	}
	if !info.IsDir() {
		if l.found = append(l.found, info); len(l.found) > maxMaps {
			return errTooManyMaps
		}
		return nil
	}
	for entry, err := range l.files.List(ctx, info.Path()) {
		switch {
		case err != nil:
			return err
		case hidden(entry.Name()):
			continue
		case entry.IsDir() && !l.recursive:
			return fault.IsDirectory.Errorf("input %s holds the folder %s; name the files, or set %s=true", info.Path(), entry.Name(), jobconf.RecursiveKey)
		}
		if err := l.add(ctx, entry); err != nil {
			return err
		}
	}
	return nil
}

// checkOutput refuses now what publishing would refuse at the end of the job.
// It returns the deepest folder above the output that exists.
func checkOutput(ctx context.Context, files *client.Client, spec *jobpb.JobSpec) (string, error) {
	output := spec.GetOutput()
	if _, err := fspath.Split(output); err != nil {
		return "", err
	}
	if output == "/" {
		return "", fault.Invalid.Errorf("the output cannot be /; name a new folder")
	}
	for at := output; ; at = path.Dir(at) {
		info, err := files.Stat(ctx, at)
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, client.ErrNotDir):
			if err := fspath.CheckName(path.Base(at)); err != nil {
				return "", fault.Invalid.Errorf("output %s: %v", output, err)
			}
		case err != nil:
			return "", err
		case at == output:
			return path.Dir(at), checkReplaceable(ctx, files, info, spec.GetOverwrite())
		case !info.IsDir():
			return "", fault.NotDirectory.Errorf("output %s cannot be made, because %s is a file", output, at)
		default:
			return at, nil
		}
	}
}

func checkReplaceable(ctx context.Context, files *client.Client, output *client.FileInfo, overwrite bool) error {
	if !overwrite {
		return fault.Exists.Errorf("output directory %s already exists; choose another, or give --overwrite", output.Path())
	}
	refusal := fault.Exists.Errorf("output %s is neither empty nor an earlier job's output, and will not be overwritten; remove it, or choose another", output.Path())
	if !output.IsDir() {
		return refusal
	}
	if _, err := files.Stat(ctx, path.Join(output.Path(), "_SUCCESS")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, err := range files.List(ctx, output.Path()) {
		return cmp.Or(err, refusal)
	}
	return nil
}

func splitAll(ctx context.Context, files *client.Client, inputs []*client.FileInfo, settings jobconf.Settings) ([]Split, error) {
	splits := make([][]Split, len(inputs))
	var total atomic.Int64
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelOpens)
	for i, input := range inputs {
		g.Go(func() error {
			f, err := locate(ctx, files, input)
			if err != nil {
				return err
			}
			for split := range f.splits(settings.MinSplitBytes, settings.MaxSplitBytes) {
				if total.Add(1) > maxMaps {
					return errTooManyMaps
				}
				splits[i] = append(splits[i], split)
			}
			return nil
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	all := slices.Concat(splits...)
	slices.SortStableFunc(all, func(a, b Split) int { return cmp.Compare(b.GetLength(), a.GetLength()) })
	return all, nil
}

func locate(ctx context.Context, files *client.Client, input *client.FileInfo) (file, error) {
	r, err := files.OpenID(ctx, input.Path(), input.ID())
	if err != nil {
		return file{}, err
	}
	defer r.Close()
	blocks, err := r.Blocks()
	return file{path: input.Path(), id: input.ID(), length: r.Info().Size(), blockSize: input.BlockSize(), blocks: blocks}, err
}
