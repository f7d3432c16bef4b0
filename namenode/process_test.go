package namenode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/tusk/tusk/namenode/internal/raftnode"
)

// childVar names the environment variable that holds the childConfig of a copy of this test binary
// that runs as a namenode.
const childVar = "NAMENODE_TEST_CHILD"

type childConfig struct {
	Name, Dir, Advertised string
	Namenodes             []string
	Bootstrap             bool
	Snapshots             raftnode.SnapshotPolicy
	// If Rescue lists directories, the child only runs disaster recovery on them, and exits
	// successfully even if that is not approved.
	Rescue  []string
	Decline bool
}

func (o childConfig) rescue() error {
	var answer error
	if o.Decline {
		answer = errors.New("declined")
	}
	_, err := Rescue(context.Background(), RescueConfig{Dirs: o.Rescue, Credential: credential, Approve: func(string) error { return answer }})
	if errors.Is(err, answer) {
		return nil
	}
	return err
}

type advertised struct {
	net.Listener
	addr net.Addr
}

func (a advertised) Addr() net.Addr { return a.addr }

// runIfChild serves on the listeners that it inherits, until its input ends.
func runIfChild() {
	text := os.Getenv(childVar)
	if text == "" {
		return
	}
	var o childConfig
	ordersErr := json.Unmarshal([]byte(text), &o)
	addr, addrErr := net.ResolveTCPAddr("tcp", o.Advertised)
	calls, callsErr := net.FileListener(os.NewFile(3, "calls"))
	http, httpErr := net.FileListener(os.NewFile(4, "http"))
	err := cmp.Or(ordersErr, addrErr, callsErr, httpErr)
	if err == nil && o.Rescue != nil {
		err = o.rescue()
	} else if err == nil {
		ctx, cancel := context.WithCancel(context.Background())
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			cancel()
		}()
		err = Run(ctx, Config{
			Name: o.Name, Dir: o.Dir, Listener: advertised{calls, addr}, HTTP: http, Namenodes: o.Namenodes, Bootstrap: o.Bootstrap,
			Credential: credential, Superuser: superuser, BlockSize: blockSize, snapshots: o.Snapshots,
		})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A process is a namenode that can be killed and paused. Its ports outlive it.
type process struct {
	childConfig
	addr, http string
	sockets    []*os.File
	log        *os.File

	cmd   *exec.Cmd
	input io.Closer
}

func newProcess(t *testing.T, name, dir string) *process {
	p := &process{childConfig: childConfig{Name: name, Dir: dir}, log: must(os.Create(dir + ".log"))(t)}
	for _, addr := range []*string{&p.addr, &p.http} {
		l := listen(t)
		*addr, p.sockets = l.Addr().String(), append(p.sockets, must(l.(*net.TCPListener).File())(t))
		_ = l.Close()
	}
	p.Advertised = p.addr
	t.Cleanup(func() {
		p.kill()
		p.closePorts()
		_ = p.log.Close()
	})
	return p
}

func (p *process) closePorts() {
	for _, f := range p.sockets {
		_ = f.Close()
	}
}

// command returns the namenode, not yet started.
func (p *process) command(t *testing.T) *exec.Cmd {
	cmd := exec.Command(must(os.Executable())(t))
	cmd.Env = append(os.Environ(), childVar+"="+string(must(json.Marshal(p.childConfig))(t)), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.ExtraFiles, cmd.Stderr = p.sockets, p.log
	p.input = must(cmd.StdinPipe())(t)
	return cmd
}

func (p *process) start(t *testing.T) {
	p.cmd = p.command(t)
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		_ = p.cmd.Wait()
		p.cmd = nil
	}
}

func (p *process) stop() error {
	_ = p.input.Close()
	defer func() { p.cmd = nil }()
	return p.cmd.Wait()
}
