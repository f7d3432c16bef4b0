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

// foundedGuard returns the guard of a namenode that has applied the two entries of a new cluster, and the second.
func foundedGuard(t *testing.T) (*forkGuard, raft.Log) {
	f, err := openFolder(t.Context(), Config{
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
	if _, err := (&raftFSM{directory: f}).apply([]*raft.Log{&genesis}); err != nil {
		t.Fatal(err)
	}
	return &forkGuard{node: &Node{directory: f}, diverged: map[string]bool{}}, genesis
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
		"the same entry again":         {foundingTerm, func(*raft.Log) {}, false},
		"a later entry":                {foundingTerm, func(e *raft.Log) { e.Index, e.Data = e.Index+1, other }, false},
		"from a deposed leader":        {foundingTerm - 1, func(e *raft.Log) { e.Data = other }, false},
		"damaged on its way":           {foundingTerm, func(e *raft.Log) { e.Data = e.Data[1:] }, false},
		"another term":                 {foundingTerm + 1, func(e *raft.Log) { e.Term++ }, true},
		"another command of that term": {foundingTerm, func(e *raft.Log) { e.Data = other }, true},
	} {
		t.Run(name, func(t *testing.T) {
			g, sent := foundedGuard(t)
			c.change(&sent)
			err := g.checkLeader("leader", c.leadersTerm, []*raft.Log{&sent})
			stopped := errors.Is(context.Cause(g.node.directory.state.Health()), errcode.Fenced)
			if (err != nil) != c.fork || stopped != c.fork {
				t.Errorf("the request got %v; the namenode stopped: %v", err, stopped)
			}
		})
	}
}
