package namenode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	credential = "test-credential"
	superuser  = "admin"
	blockSize  = 1024
	timeout    = 30 * time.Second
)

func TestMain(m *testing.M) {
	runIfChild()
	goleak.VerifyTestMain(m)
}

// A cluster is a set of namenodes in this process, with clients that follow the leader.
type cluster struct {
	fspb.NamespaceServiceClient
	fspb.WriterServiceClient
	fspb.ClusterServiceClient
	fspb.JobStoreServiceClient
	fspb.AdminServiceClient

	t         *testing.T
	ctx       context.Context // calls as the superuser
	tune      func(*Config)
	namenodes []*member
}

type member struct {
	name, dir  string
	port       *port
	addr, http string
	exited     chan error
	stop       func() // does nothing once it has run
}

// newCluster starts n namenodes, and waits until all are ready.
func newCluster(t *testing.T, n int, tune func(*Config)) *cluster {
	t.Parallel()
	return startCluster(t, n, tune)
}

func startCluster(t *testing.T, n int, tune func(*Config)) *cluster {
	c := &cluster{t: t, ctx: rpc.WithUser(t.Context(), superuser), tune: tune}
	for i := range n {
		c.namenodes = append(c.namenodes, newMember(t, fmt.Sprint("nn", i)))
	}
	c.dial()
	for i, m := range c.namenodes {
		c.start(m, func(cfg *Config) { cfg.Bootstrap = i == 0 })
	}
	c.awaitReady(c.namenodes...)
	return c
}

func newMember(t *testing.T, name string) *member {
	m := &member{name: name, dir: t.TempDir()}
	m.move(t)
	return m
}

// move gives a stopped member a new address.
func (m *member) move(t *testing.T) {
	m.port = newPort(t)
	m.addr = m.port.Addr().String()
}

func (c *cluster) addrs() []string {
	var addrs []string
	for _, m := range c.namenodes {
		addrs = append(addrs, m.addr)
	}
	return addrs
}

func (c *cluster) dial() {
	conn := must(failover.Dial(c.addrs(), credential))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	c.NamespaceServiceClient = fspb.NewNamespaceServiceClient(conn)
	c.WriterServiceClient = fspb.NewWriterServiceClient(conn)
	c.ClusterServiceClient = fspb.NewClusterServiceClient(conn)
	c.AdminServiceClient = fspb.NewAdminServiceClient(conn)
	c.JobStoreServiceClient = fspb.NewJobStoreServiceClient(conn)
}

// direct returns a connection to one namenode, which does not follow the leader.
func (c *cluster) direct(m *member) *grpc.ClientConn {
	conn := must(rpc.Dial(m.addr, credential))(c.t)
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (c *cluster) start(m *member, tunes ...func(*Config)) {
	cfg := Config{
		Name: m.name, Dir: m.dir, Listener: m.port.lend(), HTTP: listen(c.t), Namenodes: c.addrs(),
		Credential: credential, Superuser: superuser, BlockSize: blockSize,
		Log: slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("namenode", m.name),
	}
	for _, tune := range append(tunes, c.tune) {
		if tune != nil {
			tune(&cfg)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	exited := make(chan error, 1)
	go func() {
		defer close(exited)
		exited <- Run(ctx, cfg)
	}()
	m.http, m.exited = cfg.HTTP.Addr().String(), exited
	m.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-exited; err != nil {
			c.t.Errorf("%s: %v", m.name, err)
		}
	})
	c.t.Cleanup(m.stop)
}

// wantExit waits for a namenode to stop by itself.
func (c *cluster) wantExit(m *member, kind errcode.Kind) {
	c.t.Helper()
	select {
	case err := <-m.exited:
		wantKind(c.t, err, kind)
	case <-time.After(timeout):
		c.t.Fatalf("%s is still running", m.name)
	}
}

func (c *cluster) awaitReady(members ...*member) {
	c.t.Helper()
	for _, m := range members {
		eventually(c.t, m.name+" to be ready", func() bool {
			h, err := httpserver.Probe(c.ctx, m.http)
			return err == nil && h.Waiting == ""
		})
	}
}

// roles waits for a leader, and returns it and the other namenodes.
func (c *cluster) roles() (*member, []*member) {
	c.t.Helper()
	i := -1
	eventually(c.t, "a leader", func() bool {
		i = slices.IndexFunc(c.namenodes, func(m *member) bool {
			h, _ := httpserver.Probe(c.ctx, m.http)
			return h.Leader
		})
		return i >= 0
	})
	return c.namenodes[i], slices.Delete(slices.Clone(c.namenodes), i, i+1)
}

func (c *cluster) mkdir(path string) {
	c.t.Helper()
	must(c.Mkdir(c.ctx, &fspb.MkdirRequest{Path: path, Mode: 0o755, Parents: true}))(c.t)
}

func (c *cluster) stat(path string) *fspb.FileStatus {
	c.t.Helper()
	return must(c.Stat(c.ctx, &fspb.StatRequest{Path: path}))(c.t).Status
}

func listen(t *testing.T) net.Listener { return must(net.Listen("tcp", "127.0.0.1:0"))(t) }

// A port stays bound for a whole test, so that no other test can take it while its daemon is
// stopped. While the daemon is stopped, the port closes every connection.
type port struct {
	net.Listener
	mu       sync.Mutex
	borrower *loan
}

type loan struct {
	*port
	conns chan net.Conn
	ended context.Context
	end   context.CancelFunc
}

func newPort(t *testing.T) *port {
	p := &port{Listener: listen(t)}
	_ = p.lend().Close()
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			conn, err := p.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			l := p.borrower
			p.mu.Unlock()
			select {
			case l.conns <- conn:
			case <-l.ended.Done():
				_ = conn.Close()
			}
		}
	})
	t.Cleanup(func() {
		_ = p.Close()
		accepting.Wait()
	})
	return p
}

func (p *port) lend() net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.borrower = &loan{port: p, conns: make(chan net.Conn)}
	p.borrower.ended, p.borrower.end = context.WithCancel(context.Background())
	return p.borrower
}

func (l *loan) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.ended.Done():
		return nil, net.ErrClosed
	}
}

func (l *loan) Close() error {
	l.end()
	return nil
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantKind(t *testing.T, err error, kind errcode.Kind) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v (%s), want %s", err, string(errcode.KindOf(err)), string(kind))
	}
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !cond(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
