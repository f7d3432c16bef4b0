package raftnode

import (
	"errors"
	"log/slog"
	"net"
	"testing"

	"github.com/hashicorp/raft"
)

func TestEntriesAreNotPipelined(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	transport := newTransport(newPeers("self", "credential", l, func(string) []string { return nil }), nil, slog.New(slog.DiscardHandler))
	defer transport.Close()
	if _, err := transport.AppendEntriesPipeline("other", "other"); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
		t.Errorf("got %v", err)
	}
}
