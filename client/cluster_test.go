package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/datanode"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/namenode"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const blockSize = 1024

// start runs a namenode and two datanodes in this process, and returns a client
// that is their superuser.
func start(t *testing.T) *client.Client {
	t.Helper()
	return connect(t, startCluster(t, time.Hour, "", ""))
}

// startCluster runs a namenode, and a datanode on each of the racks.
func startCluster(t *testing.T, lease time.Duration, racks ...string) client.Config {
	t.Helper()
	t.Parallel()
	cfg, stop := launch(t.TempDir(), t.Output(), lease, racks...)
	t.Cleanup(func() { check(t, stop()) })
	return cfg
}

// exampleCluster starts the same cluster as start, for an example, which has no *testing.T.
func exampleCluster() (c *client.Client, stop func()) {
	dir := must(os.MkdirTemp("", "tusk-example-"))
	cfg, stopDaemons := launch(dir, io.Discard, time.Hour, "")
	c = must(client.New(cfg))
	return c, func() {
		if err := errors.Join(c.Close(), stopDaemons(), os.RemoveAll(dir)); err != nil {
			panic(err)
		}
	}
}

// launch returns once the daemons are ready. Their data goes in dir.
func launch(dir string, logs io.Writer, lease time.Duration, racks ...string) (_ client.Config, stop func() error) {
	listen := func() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }
	log, nn := slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: slog.LevelWarn})), listen()
	cfg := client.Config{Namenodes: []string{nn.Addr().String()}, Credential: "secret", User: "root"}

	ctx, cancel := context.WithCancel(context.Background())
	var daemons errgroup.Group
	run := func(daemon func(ctx context.Context, http net.Listener) error) {
		http := listen()
		daemons.Go(func() error { return daemon(ctx, http) })
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
			health, err := httpserver.Probe(ctx, http.Addr().String())
			if err == nil && health.Waiting == "" {
				return
			}
			if time.Now().After(deadline) {
				cancel()
				panic(fmt.Sprint("a daemon is not ready: ", health.Waiting, errors.Join(err, daemons.Wait())))
			}
		}
	}
	run(func(ctx context.Context, http net.Listener) error {
		return namenode.Run(ctx, namenode.Config{
			Dir: dir + "/nn", Listener: nn, HTTP: http, Bootstrap: true, Credential: cfg.Credential, Superuser: cfg.User,
			BlockSize: blockSize, LeaseLimit: lease, Log: log,
		})
	})
	for i, rack := range racks {
		run(func(ctx context.Context, http net.Listener) error {
			name := fmt.Sprint("worker", i)
			return datanode.Run(ctx, datanode.Config{
				Name: name, Rack: rack, Dirs: []string{dir + "/" + name}, Listener: listen(), HTTP: http,
				Namenodes: cfg.Namenodes, Credential: cfg.Credential, Log: log,
			})
		})
	}
	return cfg, func() error {
		cancel()
		return daemons.Wait()
	}
}

func connect(t *testing.T, cfg client.Config) *client.Client {
	c := must(client.New(cfg))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for !condition() {
		check(t, backoff.Sleep(ctx, 5*time.Millisecond))
	}
}

// randomBytes returns n pseudorandom bytes that depend only on n.
func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(b)
	return b
}

func wantContent(t *testing.T, c *client.Client, name string, want []byte) {
	t.Helper()
	if got, err := c.ReadFile(t.Context(), name); err != nil || string(got) != string(want) {
		t.Fatalf("%s has %d bytes (%v) that are not the %d wanted", name, len(got), err, len(want))
	}
}
