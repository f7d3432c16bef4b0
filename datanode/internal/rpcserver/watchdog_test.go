package rpcserver

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tusk/tusk/datanode/internal/replicastore"
	"github.com/tusk/tusk/datanode/internal/vfs"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
	"github.com/tusk/tusk/proto/fspb"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAHungDiskEndsCopiesAndChecks(t *testing.T) {
	dir := t.TempDir()
	replicas, err := replicastore.Open(replicastore.Config{FS: vfs.OS{}, Dirs: []string{dir}, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	defer replicas.Close()
	check(t, replicas.Join("cluster"))
	s := &Service{Store: replicas, RepairThrottle: replicastore.Unthrottled, disk: watchdog{timeout: 10 * time.Millisecond}}
	target := &fspb.Target{ClusterId: "cluster", StorageId: replicas.Identity().StorageID}
	for id := range uint64(2) {
		w, err := replicas.Create(replicastore.Spec{ID: id, Stamp: 1, Checksum: checksum.CRC32C})
		check(t, err)
		check(t, w.Finish(0))
	}
	paths, err := filepath.Glob(filepath.Join(dir, "blocks/*/blk_?"))
	check(t, err)
	for _, path := range paths { // opening a pipe hangs until it has a writer
		check(t, errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o600)))
	}

	_, copyErr := s.CopyReplica(t.Context(), &fspb.CopyReplicaRequest{Target: target, Block: &fspb.LocatedBlock{Block: &fspb.Block{Id: 0, Stamp: 1}}})
	_, checkErr := s.CheckReplica(t.Context(), &fspb.CheckReplicaRequest{Target: target, BlockId: 1, Verify: true})
	for _, err := range []error{copyErr, checkErr} {
		if !errors.Is(err, errcode.Unavailable) || !strings.Contains(err.Error(), "hangs") {
			t.Errorf("got %v", err)
		}
	}
	for _, path := range paths {
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		check(t, err)
		t.Cleanup(func() { _ = f.Close() })
	}
	for hung := len(paths); hung > 0; check(t, backoff.Sleep(t.Context(), time.Millisecond)) {
		s.disk.mu.Lock()
		hung = len(s.disk.hung)
		s.disk.mu.Unlock()
	}
}

func TestOnlyTheDisksTimeCountsAndHungReadsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w watchdog
		slow := func(ctx context.Context, timer diskTimer) error {
			throttle := timer.wrapThrottle(func(ctx context.Context, _ int) error { return backoff.Sleep(ctx, time.Hour) })
			for range 3 {
				check(t, throttle(ctx, 1))
				time.Sleep(diskReadTimeout / 2)
				_, _ = timedStream{strings.NewReader(""), timer}.Read(nil)
				time.Sleep(time.Hour) // the receiver
			}
			return nil
		}
		check(t, w.watch(t.Context(), 0, slow))

		repaired, start := make(chan error), time.Now()
		for i := range uint64(10 * maxHung) {
			if w.watch(t.Context(), i/2, func(context.Context, diskTimer) error { return <-repaired }) == nil {
				t.Error("a hung read succeeded")
			}
		}
		if waited := time.Since(start); waited != maxHung*diskReadTimeout {
			t.Errorf("%d reads were left hanging", waited/diskReadTimeout)
		}
		close(repaired)
		synctest.Wait()
		check(t, w.watch(t.Context(), 0, slow))
	})
}
