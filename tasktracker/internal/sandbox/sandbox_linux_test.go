package sandbox

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/proc"
)

// probes are what a task might try. This binary runs one when it is started as "probe NAME ARG", and prints the error.
var probes = map[string]func(arg string) error{
	"marked": func(string) error {
		if marked, err := proc.IsConfined(0); !marked || unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Max: 1}) == nil {
			return errors.Join(errors.New("unmarked"), err)
		}
		return nil
	},
	"dial":        func(addr string) error { return failure(net.Dial("tcp", addr)) },
	"dial-unix":   func(addr string) error { return failure(net.Dial("unix", addr)) },
	"listen":      func(addr string) error { return failure(net.Listen("tcp", addr)) },
	"listen-unix": func(addr string) error { return failure(net.Listen("unix", addr)) },
	"bind": func(protocol string) error {
		number, _ := strconv.Atoi(protocol)
		return withSocket(number, func(fd int) error { return unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}) })
	},
	"listen-unbound": func(string) error {
		return withSocket(0, func(fd int) error { return errors.Join(unix.BindToDevice(fd, "lo"), unix.Listen(fd, 1)) })
	},
	"choose-port": func(string) error {
		return withSocket(0, func(fd int) error { return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_LOCAL_PORT_RANGE, 0) })
	},
	"socketpair": func(kind string) error {
		number, _ := strconv.Atoi(kind)
		return failure(unix.Socketpair(unix.AF_UNIX, number|unix.SOCK_CLOEXEC, 0))
	},
	"keyring": func(string) error { return failure(unix.KeyctlGetKeyringID(unix.KEY_SPEC_THREAD_KEYRING, true)) },
	"trace":   func(string) error { return unix.PtraceSeize(1) },
	"unmount": func(path string) error { return unix.Unmount(path, unix.MNT_DETACH) },
	"user-namespace": func(string) error {
		return (&exec.Cmd{Path: "/bin/sh", Args: []string{"sh", "-c", ":"}, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}}).Run()
	},
}

func failure[T any](_ T, err error) error { return err }

func withSocket(protocol int, use func(fd int) error) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, protocol)
	if err != nil {
		return err
	}
	return use(fd)
}

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "probe" {
		if err := probes[os.Args[2]](strings.Join(os.Args[3:], "")); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		syscall.Exit(0) // os.Exit would wait a second under the race detector
	}
	os.Exit(m.Run())
}

// TestUnderAnOrdinaryAccount repeats the tests as nobody, because root's sandboxes work differently.
func TestUnderAnOrdinaryAccount(t *testing.T) {
	if newConfiner(t).ids == nil {
		t.Skip("the other tests are running under an ordinary account")
	}
	cmd := exec.Command("/proc/self/exe", "-test.v")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	out, err := cmd.CombinedOutput()
	if t.Logf("%s", out); err != nil {
		t.Error(err)
	}
}

func newConfiner(t *testing.T) *Confiner {
	t.Helper()
	c, err := New(Options{Dir: filepath.Join(t.TempDir(), "sandboxes")})
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	if c.Method == "" {
		t.Skip("this machine cannot confine tasks:", c.Obstacle)
	}
	return c
}

// A testBox is a sandbox that runs shell scripts.
type testBox struct {
	*Sandbox
	t *testing.T
}

// newBox starts a sandbox that shows the system's directories and shown. To be quick it searches only shown for private
// files.
func newBox(t *testing.T, shown []string, private ...string) testBox {
	t.Helper()
	c, v := newConfiner(t), newView(append(shown, systemPaths...), private)
	if c.ids == nil {
		v.Hidden = append(v.Hidden, c.private.find(shown)...)
	}
	s, err := c.Start(&Profile{user: "ada", view: v}, nil)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return testBox{s, t}
}

func (b testBox) start(script string) (output *os.File) {
	b.t.Helper()
	output, theirs, err := os.Pipe()
	check(b.t, err)
	b.t.Cleanup(func() { _ = output.Close() })
	command := Command{Path: "/bin/sh", Args: []string{"sh", "-c", script}, Dir: AttemptDir, Env: []string{"PATH=/usr/bin:/bin:" + BinDir}}
	check(b.t, errors.Join(b.Run(command, []*os.File{theirs, theirs}), theirs.Close()))
	return output
}

func (b testBox) run(script string) (output, status string) {
	b.t.Helper()
	text, err := io.ReadAll(b.start(script))
	status, endErr := b.End()
	check(b.t, errors.Join(err, endErr))
	return string(text), status
}

// expect checks that each script succeeds, or that each fails. The word "probe" in a script runs one of probes.
func (b testBox) expect(succeed bool, scripts ...string) {
	b.t.Helper()
	for _, script := range scripts {
		// The status is printed, since End may kill the shell between the closing of its output and its exit.
		output, _ := b.run("(" + strings.ReplaceAll(script, "probe ", "tusk probe ") + "); echo status $?")
		if strings.HasSuffix(output, "status 0\n") != succeed || strings.HasSuffix(output, "status 127\n") || strings.Contains(output, "panic") {
			b.t.Errorf("%s: want success to be %v, got %q", script, succeed, output)
		}
	}
}

func TestATaskSeesOnlyWhatIsShownAndChangesOnlyItsOwn(t *testing.T) {
	dir := tree(t, "shown/public", "shown/key", "shown/data/replica", "shown/named", "shown/nameddir/x", "unshown/public")
	shown := dir + "/shown"
	check(t, errors.Join(os.Chmod(shown+"/key", 0o600), os.Chmod(shown+"/data", 0o700), os.Chmod(shown, 0o777)))
	b := newBox(t, []string{shown}, shown+"/named", shown+"/nameddir")
	b.expect(true, "cat "+shown+"/public", "echo >x && chmod 755 x && echo >/tmp/x && echo >/dev/shm/y && echo >/dev/null",
		"echo >/dev/stdout", `test "$(id -un)" = ada`, "probe marked")
	for _, name := range []string{"key", "data/replica", "named", "nameddir/x", "../unshown/public"} {
		b.expect(false, "cat "+shown+"/"+name, "chmod 777 "+shown+"/"+name, "ln "+shown+"/"+name+" link")
	}
	b.expect(false, "echo >"+shown+"/new", "echo >>"+shown+"/public", "chmod 600 "+shown+"/public", "mv "+shown+"/public "+shown+"/other",
		"echo >/new", "touch "+BinDir+"/tusk", "ls "+b.plan.Dir, "ls /proc/1/root/", "probe unmount "+shown+"/named")
	if !b.Reset() {
		t.Fatal("the sandbox cannot be used again")
	}
	b.expect(true, `test -z "$(find . /tmp /dev/shm -mindepth 1)"`)
}

func TestATaskReachesNoOtherProcess(t *testing.T) {
	inherited, err := unix.Open("/dev/zero", unix.O_RDONLY, 0) // as a daemon may inherit from a careless parent
	check(t, err)
	defer unix.Close(inherited)
	b := newBox(t, nil)
	b.expect(true, "kill -0 $$", "cat /proc/$$/environ")
	b.expect(false, fmt.Sprint("kill -0 ", os.Getpid()), fmt.Sprint("ls /proc/", os.Getpid()), "cat /proc/1/environ", "readlink /proc/1/fd/0",
		"probe trace", "probe keyring", "ls -l /proc/$$/fd | grep -e zero -e socket", "grep '^Cap[PE]' /proc/$$/status | cut -f2 | grep '[^0]'")
	if !b.plan.OwnID {
		b.expect(false, "probe user-namespace")
	}
}

func TestNoProcessOutlivesItsAttempt(t *testing.T) {
	b := newBox(t, nil)
	descendants := func() int { return len(proc.Processes().Family(b.PID())) - 1 }
	output := b.start("(setsid sleep 600 &); sleep 600 & echo started; wait")
	_, err := output.Read(make([]byte, 1))
	if check(t, err); descendants() < 3 {
		t.Errorf("only %d of the attempt's processes descend from the launcher", descendants())
	}
	if status, err := b.End(); status != "signal: killed" || err != nil || descendants() != 0 {
		t.Errorf("the attempt ended with %s, %v, and left %d processes", status, err, descendants())
	}
	// The output ends only because the program's exit kills the process that it leaves behind.
	if _, status := b.run("setsid sleep 600 & exit 3"); status != "exit status 3" || descendants() != 0 {
		t.Errorf("the attempt ended with %s, and left %d processes", status, descendants())
	}

	output = b.start("setsid sleep 600 & echo started; wait")
	_, err = output.Read(make([]byte, 1))
	check(t, errors.Join(err, b.conn.Close())) // as when the tasktracker dies
	_, err = io.ReadAll(output)
	check(t, err)
	if status, _ := b.End(); !strings.Contains(status, "loss of its sandbox") || b.Reset() {
		t.Errorf("without a launcher the attempt ended with %s, or the sandbox is kept", status)
	}
}

// withoutCalls runs test on a thread to which the kernel refuses some system calls, as a container's filter would. The
// processes that the thread starts inherit the filter.
func withoutCalls(t *testing.T, name string, rules []rule, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		runtime.LockOSThread() // the thread ends with the subtest
		check(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		if _, err := installFilter(rules, 0); err != nil {
			t.Skip(err)
		}
		test(t)
	})
}

func TestATaskOfTheSameAccountGetsNoPortAndNoSocketOfTheAccount(t *testing.T) {
	if newConfiner(t).ids != nil {
		t.Skip("root's tasks have IDs of their own")
	}
	dir := tree(t, "x")
	var addrs []string
	for _, l := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", dir + "/agent"}, {"unix", "@" + dir}} {
		listener, err := net.Listen(l[0], l[1])
		check(t, err)
		defer listener.Close()
		addrs = append(addrs, listener.Addr().String())
	}
	refused := []string{
		"dial-unix " + addrs[1], "dial-unix " + addrs[2], "listen 127.0.0.1:0", "bind 0", "listen-unbound",
	}
	for _, probe := range refused {
		if out, err := exec.Command("/proc/self/exe", strings.Fields("probe "+probe)...).CombinedOutput(); err != nil {
			t.Errorf("%s fails outside a sandbox too: %s", probe, out)
		}
	}
	test := func(t *testing.T) {
		b := newBox(t, []string{dir})
		b.expect(true, "probe dial "+addrs[0], fmt.Sprint("probe socketpair ", unix.SOCK_STREAM))
		for _, probe := range append(refused, fmt.Sprint("bind ", unix.IPPROTO_MPTCP), "choose-port") {
			b.expect(false, "probe "+probe)
		}
		b.expect(strings.Contains(b.method, "Landlock"), fmt.Sprint("probe socketpair ", unix.SOCK_DGRAM))
		b.expect(strings.HasSuffix(b.method, "on TCP"), "probe listen-unix /tmp/own")
		t.Log(b.method)
	}
	t.Run("on this machine", test)
	withoutCalls(t, "without Landlock", []rule{{call: unix.SYS_LANDLOCK_CREATE_RULESET, action: fail(unix.ENOSYS)}}, test)
}

func TestAMachineWithoutNamespacesRefusesAndSaysWhy(t *testing.T) {
	for name, r := range map[string]rule{
		"create namespaces": {call: unix.SYS_CLONE, when: []test{{mask: unix.CLONE_NEWNS, value: unix.CLONE_NEWNS}}, action: fail(unix.EPERM)},
		"make mounts":       {call: unix.SYS_MOUNT, action: fail(unix.EACCES)},
	} {
		newConfiner(t)
		withoutCalls(t, name, []rule{r}, func(t *testing.T) {
			c, err := New(Options{Dir: filepath.Join(t.TempDir(), "sandboxes")})
			check(t, err)
			if _, err := c.Profile("ada"); c.Method != "" || err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("the method is %q, and a job gets %v", c.Method, err)
			}
		})
	}
}
