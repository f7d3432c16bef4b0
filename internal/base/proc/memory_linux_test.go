package proc

import (
	"bufio"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
)

const (
	holderVar = "TUSK_TEST_HOLDER"
	heldBytes = 64 << 20
)

// TestMain can be a process that holds memory and starts children, as os/exec does it: with vfork.
func TestMain(m *testing.M) {
	if os.Getenv(holderVar) == "" {
		os.Exit(m.Run())
	}
	const flags = syscall.MAP_PRIVATE | syscall.MAP_ANON | syscall.MAP_POPULATE
	if _, err := syscall.Mmap(-1, 0, heldBytes, syscall.PROT_READ|syscall.PROT_WRITE, flags); err != nil {
		panic(err)
	}
	_, _ = os.Stdout.WriteString("ready\n")
	for {
		if err := exec.Command("true").Run(); err != nil {
			panic(err)
		}
	}
}

func TestPagesThatChildrenShareCountOnce(t *testing.T) {
	hold := "x=$(head -c " + strconv.Itoa(heldBytes/4) + " /dev/zero | tr '\\0' a); "
	const fork = "for i in 1 2 3 4 5 6 7; do (sleep 600; :) & done; echo; wait"
	for name, c := range map[string]struct {
		args []string
		held int64
	}{
		"vfork": {[]string{os.Args[0]}, heldBytes},
		"fork":  {[]string{"sh", "-c", hold + fork}, heldBytes / 4},
	} {
		t.Run(name, func(t *testing.T) {
			leader := startSession(t, c.args)
			limit := c.held * 7 / 4
			if name == "fork" {
				limit = c.held * 5 // a shell keeps a few copies of a variable
			}
			// A vfork is brief, so it takes several polls to catch the resident sizes adding up to more than the limit.
			for polls, caught := 0, 0; polls < 200 && caught < 3; polls++ {
				family := Processes().Family(leader)
				var resident int64
				for i, p := range family {
					resident += p.ResidentBytes
					family[i].Spawning = p.Spawning && name == "vfork" // as if the forks had aged
				}
				if used, exceeds := ExceedsMemory(family, limit); exceeds {
					t.Fatalf("%d bytes are counted as %d, in %+v", c.held, used, family)
				}
				if resident > limit {
					caught++
				}
			}
			if used, exceeds := ExceedsMemory(Processes().Family(leader), c.held/16); !exceeds {
				t.Errorf("%d bytes are counted as %d", c.held, used)
			}
		})
	}
}

// startSession runs a command until the test ends, and returns its process ID once it has printed a line.
func startSession(t *testing.T, args []string) int {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), holderVar+"=1"), NewSession()
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		KillFamily(cmd.Process.Pid)
		_ = cmd.Wait()
	})
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	return cmd.Process.Pid
}
