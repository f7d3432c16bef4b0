package namenode

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/colinmarc/hdfs/v2"
	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/client"
)

// These benchmarks call one namenode through its port, so they include the clients' work too.
const benchClients = 64

// benchNamenode runs a namenode until the benchmark ends, and returns a client of it.
func benchNamenode(b *testing.B) (files *client.Client, addr string) {
	calls, err1 := net.Listen("tcp", "127.0.0.1:0")
	http, err2 := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(err1, err2); err != nil {
		b.Fatal(err)
	}
	addr = calls.Addr().String()
	files, err := client.New(client.Config{Namenodes: []string{addr}, Credential: credential, User: superuser})
	if err != nil {
		b.Fatal(err)
	}
	cfg := Config{Dir: b.TempDir(), Listener: calls, HTTP: http, Bootstrap: true, Credential: credential, Superuser: superuser, Log: slog.New(slog.DiscardHandler)}
	var running errgroup.Group
	running.Go(func() error { return Run(b.Context(), cfg) })
	b.Cleanup(func() {
		if err := errors.Join(files.Close(), running.Wait()); err != nil {
			b.Error(err)
		}
	})
	if err := files.MkdirAll(b.Context(), "/bench/files", 0o755); err != nil {
		b.Fatal(err)
	}
	return files, addr
}

func benchPath(i int) string { return fmt.Sprint("/bench/files/", i) }

// callConcurrently makes n numbered calls from benchClients goroutines.
func callConcurrently(b *testing.B, n int, call func(worker, i int) error) {
	var clients errgroup.Group
	var next atomic.Int64
	for c := range benchClients {
		clients.Go(func() (err error) {
			for i := int(next.Add(1)); i <= n && err == nil; i = int(next.Add(1)) {
				err = call(c, i-1)
			}
			return err
		})
	}
	if err := clients.Wait(); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkStatByHadoopIPC(b *testing.B) {
	const directories = 20_000
	files, addr := benchNamenode(b)
	callConcurrently(b, directories, func(_, i int) error { return files.Mkdir(b.Context(), benchPath(i), 0o755) })
	var clients [benchClients]*hdfs.Client
	for i := range clients {
		var err error
		if clients[i], err = hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{addr}, User: superuser}); err != nil {
			b.Fatal(err)
		}
		defer clients[i].Close()
	}
	runtime.GC()
	b.ResetTimer()
	callConcurrently(b, b.N, func(c, i int) error { return errOf(clients[c].Stat(benchPath(i * 7919 % directories))) })
}

func BenchmarkChanges(b *testing.B) {
	mkdir := func(ctx context.Context, c *client.Client, path string) error { return c.Mkdir(ctx, path, 0o755) }
	for _, bench := range []struct {
		name     string
		existing bool
		change   func(context.Context, *client.Client, string) error
	}{
		{"mkdir", false, mkdir},
		{"create", false, func(ctx context.Context, c *client.Client, path string) error {
			w, err := c.Create(ctx, path, client.CreateOptions{})
			if err != nil {
				return err
			}
			return w.Close()
		}},
		{"rename", true, func(ctx context.Context, c *client.Client, path string) error { return c.Rename(ctx, path, path+"+") }},
		{"delete", true, func(ctx context.Context, c *client.Client, path string) error { return c.Remove(ctx, path) }},
	} {
		b.Run(bench.name, func(b *testing.B) {
			files, _ := benchNamenode(b)
			if bench.existing {
				callConcurrently(b, b.N, func(_, i int) error { return mkdir(b.Context(), files, benchPath(i)) })
			}
			b.ResetTimer()
			callConcurrently(b, b.N, func(_, i int) error { return bench.change(b.Context(), files, benchPath(i)) })
		})
	}
}
