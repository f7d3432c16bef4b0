package namenode

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/namenode/internal/rpcserver"
	"github.com/tusk/tusk/proto/fspb"
)

func TestHugeDirectoryIsListedRenamedAndDeletedWhileOtherCallsGoOn(t *testing.T) {
	const size, makers = 100_000, 1000 // so many at once that they share syncs
	exposed := make(chan *rpcserver.Service, 1)
	c := newCluster(t, 1, func(cfg *Config) { cfg.expose = func(s *rpcserver.Service) { exposed <- s } })
	files := must(client.New(client.Config{Namenodes: c.addrs(), Credential: credential, User: superuser}))(t)
	defer files.Close()
	name := func(i int) string { return fmt.Sprintf("%06d", i) }
	c.mkdir("/big")
	must(0, files.Chmod(c.ctx, "/big", 0o777))(t) // direct calls name no user
	var making errgroup.Group
	direct := <-exposed
	for m := range makers {
		making.Go(func() (err error) {
			for i := m; i < size && err == nil; i += makers {
				_, err = direct.Mkdir(c.ctx, &fspb.MkdirRequest{Path: "/big/" + name(i), Mode: 0o755})
			}
			return err
		})
	}
	must(0, making.Wait())(t)

	// Meanwhile a neighbour changes the namespace, and the directory itself.
	ctx, stop := context.WithCancel(c.ctx)
	neighbour, ctx := errgroup.WithContext(ctx)
	rounds := make(chan struct{})
	neighbour.Go(func() error {
		defer close(rounds)
		for i := 0; ctx.Err() == nil; i++ {
			extra := "/big/" + name(i*7919%size) + "+"
			if err := errors.Join(files.Mkdir(c.ctx, "/other", 0o755), files.Remove(c.ctx, "/other")); err != nil {
				return err
			}
			if err := files.Mkdir(c.ctx, extra, 0o755); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			select {
			case rounds <- struct{}{}:
			default:
			}
		}
		return nil
	})
	defer func() { stop(); must(0, neighbour.Wait())(t) }()

	list := func(dir string) {
		seen, last := 0, ""
		for info, err := range files.List(c.ctx, dir) {
			if err != nil || info.Name() <= last {
				t.Fatalf("after %q: %v, %v", last, info, err)
			}
			if last = info.Name(); last == name(seen) {
				if seen++; seen%10_000 == 0 {
					<-rounds
				}
			}
		}
		if seen != size {
			t.Fatalf("%s lacks %s", dir, name(seen))
		}
	}
	list("/big")
	must(0, files.Rename(c.ctx, "/big", "/moved"))(t)
	list("/moved")
	must(0, files.RemoveAll(c.ctx, "/moved"))(t)
	<-rounds // the directory is being reaped
	if _, err := files.Stat(c.ctx, "/moved/"+name(size-1)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a deleted entry: %v", err)
	}
}
