package blockmanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/heartbeat"
	"github.com/tusk/tusk/proto/fspb"
)

// A stalledTerm is a Proposer that blocks each BeginCopy command until the test tells it to fail
// one.
type stalledTerm struct {
	fail chan struct{}

	mu      sync.Mutex
	begun   int
	targets map[uint64]uint64 // by block, the target of each copy that is blocked
}

func (s *stalledTerm) Propose(ctx context.Context, cmd *fsmpb.Command) (*fsmpb.Result, error) {
	c := cmd.GetBeginCopy()
	s.mu.Lock()
	s.begun, s.targets[c.Block.Id] = s.begun+1, c.Node
	s.mu.Unlock()
	select {
	case <-s.fail:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.targets, c.Block.Id)
	return nil, errors.New("it was not committed")
}

// underReplicatedCluster returns a cluster whose first datanodes are full and hold the only
// replicas of blocks with replication 2. It also returns each block's holder.
func underReplicatedCluster(t *testing.T, nodes, holders, blocksEach int) (Config, map[uint64]uint64) {
	m, err := fsm.Open(filepath.Join(t.TempDir(), "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	do := func(cmd *fsmpb.Command) *fsmpb.Result {
		cmd.Caller = &fsmpb.Caller{User: "admin"}
		results, err := m.Apply([]fsm.Entry{{Index: m.Applied() + 1, Command: cmd}})
		if err != nil || results[0].Err() != nil {
			t.Fatal(cmd, results, err)
		}
		return results[0]
	}
	do(&fsmpb.Command{Op: &fsmpb.Command_Genesis{Genesis: &fsmpb.Genesis{
		ClusterId: "c", Superuser: "admin", BlockEpoch: 1, Founder: &fspb.Namenode{RaftId: "r", Name: "nn", Addr: "nn:1"},
	}}})
	heard := heartbeat.New(time.Hour)
	for n := range nodes {
		name := fmt.Sprint("dn", n)
		do(&fsmpb.Command{Op: &fsmpb.Command_Register{Register: &fspb.Datanode{StorageId: name, Name: name, Addr: name + ":1"}}})
		usage := &fspb.Usage{}
		if n >= holders {
			usage.Available = 1 << 30
		}
		heard.Open(name).Beat(&fspb.HeartbeatRequest{Usage: usage})
	}
	file := do(&fsmpb.Command{Op: &fsmpb.Command_Create{Create: &fspb.CreateRequest{Path: "/f", Holder: "w", Replication: 1, BlockSize: 512}}})
	lease, holder := &fspb.Lease{FileId: file.Status.Id, Holder: "w"}, map[uint64]uint64{}
	var last *fspb.Block
	for i := range holders * blocksEach {
		node := uint64(1 + i%holders)
		last = do(&fsmpb.Command{Op: &fsmpb.Command_AddBlock{AddBlock: &fsmpb.AddBlock{Lease: lease, Previous: last, Pipeline: []uint64{node}}}}).Block.Version()
		last.Length, holder[last.Id] = 512, node
	}
	do(&fsmpb.Command{Op: &fsmpb.Command_Complete{Complete: &fspb.CompleteRequest{Lease: lease, Last: last}}})
	do(&fsmpb.Command{Op: &fsmpb.Command_SetAttributes{SetAttributes: &fspb.SetAttributesRequest{Path: "/f", Replication: new(int32(2))}}})
	return Config{State: m, Heartbeats: heard, Log: slog.New(slog.DiscardHandler)}, holder
}

func TestRepairsAreBoundedAndMoreWait(t *testing.T) {
	for name, c := range map[string]struct{ nodes, holders, blocksEach, want int }{
		"in all":        {nodes: 100, holders: 52, blocksEach: 5, want: 256},
		"from one node": {nodes: 10, holders: 1, blocksEach: 10, want: 6},
		"to one node":   {nodes: 11, holders: 10, blocksEach: 1, want: 6},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg, holder := underReplicatedCluster(t, c.nodes, c.holders, c.blocksEach)
				term := &stalledTerm{fail: make(chan struct{}), targets: map[uint64]uint64{}}
				h := New(cfg, term).replication
				h.rescan()
				go h.run(t.Context())
				t.Cleanup(func() { <-h.stopped })
				expect := func(begun int) {
					t.Helper()
					synctest.Wait()
					term.mu.Lock()
					defer term.mu.Unlock()
					load := map[uint64]int{0: 0}
					for block, target := range term.targets {
						load[holder[block]]++
						load[target]++
					}
					if most := slices.Max(slices.Collect(maps.Values(load))); term.begun != begun || len(term.targets) != c.want || most > 6 {
						t.Fatalf("%d have begun and %d are under way, with %d on one node; want %d and %d", term.begun, len(term.targets), most, begun, c.want)
					}
				}
				expect(c.want)
				term.fail <- struct{}{}
				expect(c.want + 1)
			})
		})
	}
}
