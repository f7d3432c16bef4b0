package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/proc"
	"github.com/tusk/tusk/internal/mapred/distcache/archive"
)

// maxHidden bounds the number of private files and directories that are hidden from tasks, because each takes a
// mount in every sandbox.
const maxHidden = 2000

// Options configure a Confiner.
type Options struct {
	// Dir is the absolute path of a directory for the sandboxes' files. It is emptied.
	Dir string
	// Paths are what tasks may read, besides the system's directories and the programs on PATH.
	Paths []string
	// Private are files and directories that tasks may not read, whatever their modes are and wherever they are.
	Private []string
}

// A Confiner makes the sandboxes of one tasktracker. It is safe for concurrent use.
type Confiner struct {
	// Method says how tasks are confined. If it is empty, they cannot be, and Obstacle says why.
	Method, Obstacle string

	opts    Options
	ids     *idTable // nil unless this process runs as root
	private privateFinder
	made    atomic.Int64 // numbers the sandboxes' directories

	binMu     sync.Mutex
	binCopied bool
}

// New returns a Confiner, having built one sandbox to learn whether this machine allows that.
func New(opts Options) (*Confiner, error) {
	if err := errors.Join(RemoveTree(opts.Dir), os.Mkdir(opts.Dir, 0o700)); err != nil {
		return nil, err
	}
	c := &Confiner{opts: opts}
	if os.Geteuid() == 0 {
		c.ids = newIDTable(machineHasID)
	}
	if err := c.probe(); err != nil {
		c.Method, c.Obstacle = "", explainObstacle(err)
	}
	return c, nil
}

// Close removes the Confiner's files. Call it after closing every sandbox.
func (c *Confiner) Close() error { return RemoveTree(c.opts.Dir) }

// probe sets c.Method. It asks a sandbox to run a program that does not exist, which fails at the very last step if
// every step of confinement works.
func (c *Confiner) probe() error {
	s, err := c.start(&Profile{user: "probe", view: newView(systemPaths, nil)}, nil)
	if err != nil {
		return err
	}
	c.Method = s.method
	if err = s.Run(Command{Path: BinDir + "/none", Dir: AttemptDir}, nil); err == nil {
		_, err = s.End()
	}
	if errors.Is(err, syscall.ENOENT) {
		err = nil
	}
	return errors.Join(err, s.Close())
}

// A Profile is what all sandboxes of one job have in common: the user, and which of the machine's files are visible.
type Profile struct {
	user string
	view view
}

// Profile decides which of the machine's files the tasks of a new job of user will see. If the tasktracker is not
// root, the first call searches every visible directory for private files to hide, which takes seconds.
func (c *Confiner) Profile(user string) (*Profile, error) {
	if c.Method == "" {
		return nil, errcode.Unsupported.Errorf("this worker cannot confine the tasks of %s: %s", user, c.Obstacle)
	}
	shown := slices.Concat(systemPaths, programPaths(os.Getenv), c.opts.Paths)
	v := newView(shown, append(slices.Clone(c.opts.Private), c.opts.Dir))
	if c.ids == nil {
		v.Hidden = append(v.Hidden, c.private.find(v.Trees)...)
	}
	if len(v.Hidden) > maxHidden {
		const format = "the directories that tasks see hold %d private files, such as %s, and at most %d can be hidden; " +
			"let others read them, or close their directory to others with chmod o-rx"
		return nil, errcode.Limit.Errorf(format, len(v.Hidden), v.Hidden[maxHidden], maxHidden)
	}
	return &Profile{user: user, view: v}, nil
}

// A Mount shows the file or directory Source to a sandbox's tasks, read-only, at the path Target under Base.
type Mount struct{ Source, Target string }

// Start builds a sandbox.
func (c *Confiner) Start(p *Profile, mounts []Mount) (*Sandbox, error) {
	bin := filepath.Join(c.opts.Dir, "bin")
	if err := c.copyBinary(bin); err != nil {
		return nil, err
	}
	return c.start(p, append(slices.Clone(mounts), Mount{bin, BinDir}))
}

func (c *Confiner) start(p *Profile, mounts []Mount) (*Sandbox, error) {
	layout := plan{
		Dir:  filepath.Join(c.opts.Dir, strconv.FormatInt(c.made.Add(1), 10)),
		View: p.view, Mounts: mounts, User: p.user, UID: os.Geteuid(), GID: os.Getegid(),
	}
	if c.ids != nil {
		id := c.ids.idOf(p.user)
		layout.UID, layout.GID, layout.OwnID = id, id, true
	}
	s := &Sandbox{plan: layout}
	if err := s.start(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// copyBinary fills dir with a copy of the running binary, unless that has been done. The original will not do, because
// it may have been deleted or replaced, and other accounts may lack the right to run it.
func (c *Confiner) copyBinary(dir string) error {
	c.binMu.Lock()
	defer c.binMu.Unlock()
	if c.binCopied {
		return nil
	}
	self, err := proc.Executable()
	err = errors.Join(err, os.RemoveAll(dir), os.Mkdir(dir, 0o700), archive.CopyFile(self, filepath.Join(dir, "tusk")),
		os.Symlink("tusk", filepath.Join(dir, "hdfs")), os.Symlink("tusk", filepath.Join(dir, "mrjob")),
		archive.MakeReadable(dir))
	if err != nil {
		return fmt.Errorf("copy the tasktracker's binary: %w", err)
	}
	c.binCopied = true
	return nil
}
