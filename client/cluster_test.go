package client_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/datanode"
	"github.com/tusk/tusk/internal/retry"
	"github.com/tusk/tusk/internal/web"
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
	listen := func() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }
	dir, log, nn := t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})), listen()
	cfg := client.Config{Namenodes: []string{nn.Addr().String()}, Credential: "secret", User: "root"}

	var daemons sync.WaitGroup
	t.Cleanup(daemons.Wait)
	run := func(daemon func(ctx context.Context, http net.Listener) error) {
		http := listen()
		daemons.Go(func() {
			if err := daemon(t.Context(), http); err != nil {
				t.Error(err)
			}
		})
		await(t, func() bool {
			health, err := web.Probe(t.Context(), http.Addr().String())
			return err == nil && health.Waiting == ""
		})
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
	return cfg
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
		check(t, retry.Sleep(ctx, 5*time.Millisecond))
	}
}

// noise returns n bytes that depend only on n.
func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8)}).Read(b)
	return b
}

func holds(t *testing.T, c *client.Client, name string, want []byte) {
	t.Helper()
	if got, err := c.ReadFile(t.Context(), name); err != nil || string(got) != string(want) {
		t.Fatalf("%s has %d bytes (%v) that are not the %d wanted", name, len(got), err, len(want))
	}
}
