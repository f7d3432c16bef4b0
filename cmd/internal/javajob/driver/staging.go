package driver

import (
	"context"
	"fmt"
	"path"
	"strconv"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/mapred/jobclient"
)

// staging is the temporary directory of one driver. Hadoop's client makes its staging areas in it.
type staging struct {
	dir  *jobclient.DriverDir
	made int
}

// newDir returns the path for a job's staging directory, which Hadoop's client then creates. The path is new each time,
// because Hadoop refuses an existing directory whose owner is not the JVM's user, and the owner of the JVM's delegation
// token may be another user. output is the job's output directory, or "".
func (s *staging) newDir(
	ctx context.Context, files *client.Client, jobs *jobclient.Client, output string,
) (_ string, err error) {
	if s.dir == nil {
		parent, err := writableDir(ctx, files, output)
		if err != nil {
			return "", err
		}
		if s.dir, err = jobs.CreateDriverDir(ctx, parent); err != nil {
			return "", err
		}
	}
	s.made++
	return path.Join(s.dir.Path, strconv.Itoa(s.made)), nil
}

// writableDir returns a directory in which the user can create files. An ancestor of the output is the last choice,
// because a driver may remove it between jobs.
func writableDir(ctx context.Context, files *client.Client, output string) (string, error) {
	home, err := files.Abs(".")
	if err != nil {
		return "", err
	}
	choices := []string{home, "/tmp", "/"}
	for dir := path.Dir(output); path.IsAbs(dir) && dir != "/"; dir = path.Dir(dir) {
		choices = append(choices, dir)
	}
	for _, dir := range choices {
		info, err := files.Stat(ctx, dir)
		if err == nil && info.IsDir() && files.Access(ctx, dir, client.AccessWrite|client.AccessExecute) == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s has nowhere to put a job's files; ask the operator to create %s", files.User(), home)
}

func (s *staging) release(ctx context.Context) {
	if s.dir != nil {
		s.dir.Release(ctx)
	}
}
