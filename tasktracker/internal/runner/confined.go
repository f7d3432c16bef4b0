package runner

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/tasktracker/internal/sandbox"
)

// The names of a task's working directory and of its map output file, within a sandbox's writable directory.
const workName, outputName = "work", "output"

// Where a confined task finds its files.
const (
	confinedWorkDir  = sandbox.AttemptDir + "/" + workName
	confinedConfDir  = sandbox.Base + "/conf"
	confinedFilesDir = sandbox.Base + "/files"
	confinedBinary   = sandbox.Base + "/job"
)

// inheritedVars are the variables that a confined task gets from the tasktracker's environment, besides PATH and the
// locale's LC_ variables. Any other may hold a secret.
var inheritedVars = []string{"GORACE", "HADOOP_HOME", "JAVA_HOME", "LANG", "LANGUAGE", "TZ"}

// A confinedChild runs an attempt in a sandbox of its job.
type confinedChild struct {
	*process
	setup *jobSetup
	pool  *sandboxPool
	box   *jobSandbox

	output    *os.File // the reading end of the task's standard output and error
	logCopied chan struct{}
}

func (c *confinedChild) mapOutputPath() string { return sandbox.AttemptDir + "/" + outputName }

func (c *confinedChild) start(log io.Writer, pipes []*os.File) (leader int, err error) {
	if c.box = c.pool.take(c.setup); c.box == nil {
		if c.box, err = c.newSandbox(); err != nil {
			return 0, err
		}
	}
	work := filepath.Join(c.box.Dir(), workName)
	err = errors.Join(os.Mkdir(work, 0o700), c.box.files.PlaceMounted(work, confinedFilesDir), c.box.Give(work))
	if err != nil {
		return 0, err
	}
	command := sandbox.Command{
		Path: sandbox.BinDir + "/tusk", Args: c.args(), Dir: confinedWorkDir,
		Env: c.environment(confinedEnvironment(os.Environ(), c.spec.GetUser()), confinedWorkDir, confinedConfDir),
	}
	if c.box.files.Binary != "" {
		command.Path = confinedBinary
	}
	output, theirs, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer theirs.Close()
	if err := c.box.Run(command, append([]*os.File{theirs, theirs}, pipes...)); err != nil {
		return 0, errors.Join(err, output.Close())
	}
	c.output, c.logCopied = output, make(chan struct{})
	go func() { // copies the task's output to its log; confinedChild.stop waits for this goroutine
		defer close(c.logCopied)
		_, _ = io.Copy(log, output)
	}()
	return c.box.PID(), nil
}

func (c *confinedChild) newSandbox() (*jobSandbox, error) {
	profile, err := c.setup.prepare(c.process)
	if err != nil {
		return nil, err
	}
	files, err := c.host.Cache.Acquire(c.ctx, c.spec.GetUser(), c.spec.GetJob())
	if err != nil {
		return nil, err
	}
	mounts := []sandbox.Mount{{Source: c.confDir(), Target: confinedConfDir}}
	if files.Binary != "" {
		mounts = append(mounts, sandbox.Mount{Source: files.Binary, Target: confinedBinary})
	}
	for name, path := range files.Paths() {
		mounts = append(mounts, sandbox.Mount{Source: path, Target: filepath.Join(confinedFilesDir, name)})
	}
	box, err := c.host.Confiner.Start(profile, mounts)
	if err == nil {
		if err = box.Give(c.confDir()); err != nil {
			err = errors.Join(err, box.Close())
		}
	}
	if err != nil {
		files.Release()
		return nil, err
	}
	return &jobSandbox{Sandbox: box, job: c.setup, files: files}, nil
}

// confinedEnvironment returns what a confined task of user keeps of the tasktracker's environment.
func confinedEnvironment(worker []string, user string) (env []string) {
	path := "/usr/local/bin:/usr/bin:/bin"
	for _, variable := range worker {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" {
			path = value
		} else if slices.Contains(inheritedVars, name) || strings.HasPrefix(name, "LC_") {
			env = append(env, variable)
		}
	}
	return append(env, "PATH="+path+":"+sandbox.BinDir, "HOME=/tmp", "USER="+user, "LOGNAME="+user)
}

func (c *confinedChild) stop() (string, error) {
	status, err := c.box.End()
	_ = c.output.SetReadDeadline(time.Now().Add(drainTimeout))
	<-c.logCopied
	return status, errors.Join(err, c.output.Close())
}

// collect moves a map's output out of the sandbox, to where the shuffle serves it.
func (c *confinedChild) collect() error {
	path := filepath.Join(c.box.Dir(), outputName)
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errcode.Invalid.Errorf("it left something other than a regular file as its map output")
	}
	return errors.Join(os.Chmod(path, 0o600), os.Rename(path, c.host.MapOutputPath(c.id)))
}

func (c *confinedChild) cleanUp() {
	if c.box != nil {
		c.pool.put(c.box)
	}
}
