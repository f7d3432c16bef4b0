package sandbox

import (
	"encoding/json"
	"net"
	"path/filepath"
	"syscall"
)

// The tasktracker starts a launcher with launcherVar set, a gob-encoded plan on standard input, and a socket on
// descriptor 3. Each packet on the socket is one JSON value. The launcher first sends a reply that says whether the
// sandbox was built. Then, for each attempt, the tasktracker sends a Command with the attempt's file descriptors, and
// later a Command without a Path, which asks for the attempt's end. The launcher sends one reply for each attempt,
// once all its processes are gone. The launcher exits when the socket closes, and the kernel then kills the sandbox's
// other processes.
const (
	launcherVar = "TUSK_SANDBOX"
	maxPacket   = 128 << 10
	// maxFiles bounds the file descriptors that come with a Command.
	maxFiles = 8
)

// A plan describes the sandbox that a launcher, the sandbox's first process, must build.
type plan struct {
	Dir    string // the sandbox's directory on the machine
	View   view
	Mounts []Mount
	User   string
	// UID and GID are the user and group IDs under which tasks run. OwnID is set if the tasktracker runs as root, and
	// so gives each user's tasks IDs of their own.
	UID, GID int
	OwnID    bool
}

// The subdirectories of a sandbox's directory.
func (p plan) attemptDir() string { return filepath.Join(p.Dir, "attempt") }
func (p plan) tmpDir() string     { return filepath.Join(p.Dir, "tmp") }
func (p plan) rootDir() string    { return filepath.Join(p.Dir, "root") }

// A Command is a program to run in a sandbox. Its paths are those within the sandbox.
type Command struct {
	Path, Dir string
	Args, Env []string
}

type reply struct {
	// Method, in the first reply, says how the sandbox confines its tasks.
	Method string
	// Failure says why the sandbox could not be built.
	Failure string
	// Errno says why the attempt's program could not be started. Otherwise Status says how it ended.
	Errno  syscall.Errno
	Status syscall.WaitStatus
}

func send[T Command | reply](conn *net.UnixConn, message T, rights []byte) error {
	packet, err := json.Marshal(message)
	if err == nil {
		_, _, err = conn.WriteMsgUnix(packet, rights, nil)
	}
	return err
}
