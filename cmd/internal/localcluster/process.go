package localcluster

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// LockFlag is the flag that tells a daemon that it belongs to a local cluster. The flag names the
// daemon's lock file, and means that the daemon inherits its listening sockets.
const LockFlag = "local-lock"

// InheritedSockets returns the listeners that a daemon was started with.
func InheritedSockets() (clients, http net.Listener, err error) {
	inherit := func(fd uintptr) (net.Listener, error) {
		f := os.NewFile(fd, "inherited socket")
		defer f.Close() // FileListener makes a close-on-exec copy, and the original would leak to tasks
		return net.FileListener(f)
	}
	clients, err = inherit(3)
	if err == nil {
		http, err = inherit(4)
	}
	return clients, http, err
}

// A process is a daemon that this process started.
type process struct {
	node   clusterdir.Node
	log    string
	logEnd int64 // the log's size when the daemon was started
	exited chan struct{}
}

// spawn starts the daemon n, detached from the terminal, and passes it the sockets s. It closes
// this process's copies of the sockets.
func (c *Cluster) spawn(r *clusterdir.Record, n clusterdir.Node, s sockets) (*process, error) {
	defer s.close()
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{node: n, log: c.Home.LogFile(n), exited: make(chan struct{})}
	if err := os.MkdirAll(filepath.Dir(p.log), 0o700); err != nil {
		return nil, err
	}
	log, err := openLog(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if p.logEnd, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}

	cmd := &exec.Cmd{
		Path: self,
		// Any of the three binaries acts as the tusk command when it is started under that name.
		Args:        append([]string{"tusk"}, commandLine(c.Home, r, n)...),
		Dir:         "/",
		Stdout:      log,
		Stderr:      log,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	for _, l := range s {
		f, err := l.File()
		if err != nil {
			return nil, err
		}
		defer f.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, f)
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s %s: %w", n.Role, n.Name, err)
	}
	// This goroutine waits for the daemon to exit. Normally this process exits first, and leaves
	// the daemon running.
	go func() {
		_ = cmd.Wait() // the exit status is ignored, because the daemon's log explains a failure better
		close(p.exited)
	}()
	return p, nil
}

// failure returns an error if the daemon has exited.
func (p *process) failure() error {
	select {
	case <-p.exited:
	default:
		return nil
	}
	return fmt.Errorf("%s %s stopped: %s (its log is %s)", p.node.Role, p.node.Name, p.lastLogLine(), p.log)
}

func (p *process) lastLogLine() string {
	const most = 1 << 20
	f, err := os.Open(p.log)
	if err != nil {
		return err.Error()
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, p.logEnd, most))
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return "it gave no reason"
	}
	return string(bytes.TrimPrefix(text[bytes.LastIndexByte(text, '\n')+1:], []byte("tusk: ")))
}

// signal sends sig to n, if it is up.
func (c *Cluster) signal(n clusterdir.Node, sig syscall.Signal) error {
	pid, up := c.Home.Process(n)
	if !up {
		return nil
	}
	if pid <= 0 {
		return fmt.Errorf("%s %s runs in another container; stop it from there", n.Role, n.Name)
	}
	if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("stop %s %s (process %d): %w", n.Role, n.Name, pid, err)
	}
	return nil
}
