package runner

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/tusk/tusk/internal/base/proc"
	"github.com/tusk/tusk/tasktracker/internal/localizer"
)

// An unconfinedChild runs a superuser's attempt as a direct child, with the tasktracker's account and environment.
type unconfinedChild struct {
	*process
	setup *jobSetup
	files *localizer.Localized
	cmd   *exec.Cmd
}

func (c *unconfinedChild) workDir() string { return filepath.Join(c.host.attemptDir(c.id), "work") }

func (c *unconfinedChild) mapOutputPath() string { return c.host.MapOutputPath(c.id) }

func (c *unconfinedChild) start(log io.Writer, pipes []*os.File) (leader int, err error) {
	if _, err := c.setup.prepare(c.process); err != nil {
		return 0, err
	}
	if c.files, err = c.host.Cache.Localize(c.ctx, c.spec.GetUser(), c.spec.GetJob(), c.workDir()); err != nil {
		return 0, err
	}
	c.cmd = &exec.Cmd{
		Path:        cmp.Or(c.files.Binary, c.host.Binary),
		Args:        c.args(),
		Dir:         c.workDir(),
		Env:         c.environment(os.Environ(), c.workDir(), c.confDir()),
		Stdout:      log,
		Stderr:      log,
		ExtraFiles:  pipes,
		SysProcAttr: proc.NewSession(),
		WaitDelay:   drainTimeout,
	}
	if err := c.cmd.Start(); err != nil {
		return 0, err
	}
	return c.cmd.Process.Pid, nil
}

// stop kills the task's descendants before it reaps the session leader. Until then the leader's PID cannot be reused,
// so the signals cannot reach an unrelated process.
func (c *unconfinedChild) stop() (string, error) {
	leader := c.cmd.Process.Pid
	if c.ctx.Err() != nil || !proc.Alone(leader) {
		proc.KillFamily(leader)
	}
	_ = syscall.Kill(-leader, syscall.SIGKILL)
	_ = c.cmd.Wait() // the exit status is in ProcessState
	return c.cmd.ProcessState.String(), nil
}

func (c *unconfinedChild) collect() error { return c.files.Verify() }

func (c *unconfinedChild) cleanUp() {
	if c.files != nil {
		c.files.Release()
	}
	c.host.remove(c.workDir())
}
