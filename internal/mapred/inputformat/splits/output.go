package splits

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/internal/mapred/jobfs"
	"github.com/tusk/tusk/proto/jobpb"
)

// CheckOutput checks at submission that the job's output can be published, so that the job does not fail only at
// its end. It returns the output's deepest existing ancestor.
func CheckOutput(ctx context.Context, files jobfs.Store, spec *jobpb.JobSpec) (string, error) {
	output := spec.GetOutput()
	if _, err := fspath.Split(output); err != nil {
		return "", err
	}
	if output == "/" {
		return "", errcode.Invalid.Errorf("the output cannot be /; name a new directory")
	}
	for at := output; ; at = path.Dir(at) {
		info, err := files.Stat(ctx, at)
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, client.ErrNotDir):
			if err := fspath.CheckName(path.Base(at)); err != nil {
				return "", errcode.Invalid.Errorf("output %s: %v", output, err)
			}
		case err != nil:
			return "", err
		case at == output:
			return path.Dir(at), checkReplaceable(ctx, files, info, spec.GetOverwrite())
		case !info.Dir:
			return "", errcode.NotDirectory.Errorf("output %s cannot be made, because %s is a file", output, at)
		default:
			return at, nil
		}
	}
}

func checkReplaceable(ctx context.Context, files jobfs.Store, output jobfs.File, overwrite bool) error {
	if !overwrite {
		return errcode.Exists.Errorf("output directory %s already exists; choose another, or give --overwrite", output.Path)
	}
	const format = "output %s is neither empty nor an earlier job's output, and will not be overwritten; " +
		"remove it, or choose another"
	notReplaceable := errcode.Exists.Errorf(format, output.Path)
	if !output.Dir {
		return notReplaceable
	}
	if _, err := files.Stat(ctx, path.Join(output.Path, fspath.SuccessName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, err := range files.List(ctx, output.Path) {
		return cmp.Or(err, notReplaceable)
	}
	return nil
}
