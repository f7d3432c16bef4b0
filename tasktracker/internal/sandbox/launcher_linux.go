package sandbox

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// init turns this process into a launcher, the first process of a sandbox, if a tasktracker started it as one.
// Doing so in init spares every program that hosts a tasktracker a call in its main function.
func init() {
	if os.Getenv(launcherVar) != "" && os.Getpid() == 1 {
		// Stay on one thread, because the kernel applies most sandbox restrictions per thread, and a task inherits those
		// of the thread that forks it.
		runtime.LockOSThread()
		runLauncher()
		os.Exit(1)
	}
}

// A launcher is the first process of a sandbox.
type launcher struct {
	plan
	conn *net.UnixConn
	null *os.File
}

// runLauncher builds the sandbox, and runs attempts until the tasktracker closes the socket or dies.
func runLauncher() {
	var l launcher
	var err error
	if l.conn, err = socketConn(3); err != nil {
		return
	}
	method, err := l.build()
	if err != nil {
		_ = send(l.conn, reply{Failure: err.Error()}, nil)
		return
	}
	packet, rights := make([]byte, maxPacket), make([]byte, unix.CmsgSpace(4*maxFiles))
	for err = send(l.conn, reply{Method: method}, nil); err == nil; {
		err = l.obey(packet, rights)
	}
}

func (l *launcher) build() (method string, err error) {
	if err := gob.NewDecoder(os.Stdin).Decode(&l.plan); err != nil {
		return "", err
	}
	// Mark all inherited file descriptors close-on-exec, so that no task gets them. The tasktracker may have been
	// started with open files that it knows nothing of.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return "", fmt.Errorf("close inherited files: %w", err)
	}
	if err := l.enterRoot(); err != nil {
		return "", err
	}
	if l.null, err = os.Open(os.DevNull); err != nil {
		return "", err
	}
	return restrict(l.OwnID)
}

// obey carries out the tasktracker's next Command.
func (l *launcher) obey(packet, rights []byte) error {
	n, rightsLen, _, _, err := l.conn.ReadMsgUnix(packet, rights)
	if err != nil {
		return err
	}
	var c Command
	if err := json.Unmarshal(packet[:n], &c); err != nil {
		return err
	}
	if c.Path == "" {
		killOthers()
		return nil
	}
	attr := &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: []uintptr{l.null.Fd()}}
	attr.Sys = &syscall.SysProcAttr{Setsid: true}
	if l.OwnID {
		attr.Sys.Credential = &syscall.Credential{Uid: uint32(l.UID), Gid: uint32(l.GID)}
	}
	messages, _ := unix.ParseSocketControlMessage(rights[:rightsLen])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			defer unix.Close(fd)
			attr.Files = append(attr.Files, uintptr(fd))
		}
	}
	leader, err := syscall.ForkExec(c.Path, c.Args, attr)
	if errno, failed := errors.AsType[syscall.Errno](err); failed {
		return send(l.conn, reply{Errno: errno}, nil)
	}
	if err == nil {
		go l.reap(leader) // reap returns when the attempt ends, before the tasktracker starts the next attempt
	}
	return err
}

// reap waits for an attempt's processes, all of which become the launcher's children when their parents end. Once
// leader, the attempt's first process, has ended, reap kills the others. It replies to the tasktracker when none is
// left.
func (l *launcher) reap(leader int) {
	var r reply
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WALL, nil)
		if errors.Is(err, syscall.ECHILD) {
			_ = send(l.conn, r, nil) // if the tasktracker is gone, the launcher is about to exit
			return
		}
		if pid == leader {
			r.Status, leader = status, 0
			killOthers()
		}
	}
}

// killOthers kills every process of the launcher's PID namespace but the launcher, in one step that no fork escapes.
func killOthers() { _ = unix.Kill(-1, unix.SIGKILL) }
