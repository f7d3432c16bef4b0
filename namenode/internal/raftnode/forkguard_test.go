package raftnode

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// bootstrappedGuard returns the forkGuard of a namenode that has applied the two entries of a new
// cluster, and the second of those entries.
func bootstrappedGuard(t *testing.T) (*forkGuard, raft.Log) {
	f, err := openStorage(t.Context(), Config{
		Dir: t.TempDir(), Self: &fspb.Namenode{Name: "nn", Addr: "nn:1"}, Bootstrap: true, Superuser: "admin",
		Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.close() })
	var genesis raft.Log
	if err := f.log.GetLog(2, &genesis); err != nil {
		t.Fatal(err)
	}
	if _, err := (&raftFSM{storage: f}).apply([]*raft.Log{&genesis}); err != nil {
		t.Fatal(err)
	}
	return &forkGuard{node: &Node{storage: f}, diverged: map[string]bool{}}, genesis
}

// A namenode that was in touch while its peers forked learns of the fork only from the entries that it is sent.
func TestALeaderMayNotReplaceAnAppliedEntry(t *testing.T) {
	other, err := encodeCommand(&fsmpb.Command{Op: &fsmpb.Command_Barrier{Barrier: &fsmpb.Barrier{}}})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		leadersTerm uint64
		change      func(*raft.Log)
		fork        bool
	}{
		"the same entry again":         {bootstrapTerm, func(*raft.Log) {}, false},
		"a later entry":                {bootstrapTerm, func(e *raft.Log) { e.Index, e.Data = e.Index+1, other }, false},
		"from a deposed leader":        {bootstrapTerm - 1, func(e *raft.Log) { e.Data = other }, false},
		"damaged on its way":           {bootstrapTerm, func(e *raft.Log) { e.Data = e.Data[1:] }, false},
		"another term":                 {bootstrapTerm + 1, func(e *raft.Log) { e.Term++ }, true},
		"another command of that term": {bootstrapTerm, func(e *raft.Log) { e.Data = other }, true},
	} {
		t.Run(name, func(t *testing.T) {
			g, sent := bootstrappedGuard(t)
			c.change(&sent)
			err := g.checkLeader("leader", c.leadersTerm, []*raft.Log{&sent})
			stopped := errors.Is(context.Cause(g.node.storage.state.Health()), errcode.Fenced)
			if (err != nil) != c.fork || stopped != c.fork {
				t.Errorf("the request got %v; the namenode stopped: %v", err, stopped)
			}
		})
	}
}
