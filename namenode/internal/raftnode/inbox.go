package raftnode

import "github.com/hashicorp/raft"

// An inbox is a transport that vets and amends the peers' requests on their way to Raft. Heartbeats, which
// change no log, go past it.
type inbox struct {
	*transport
	amended chan raft.RPC
}

func newInbox(t *transport, admit func(raft.RPC) error, appliedSnapshot func() *raft.SnapshotMeta) inbox {
	in, closed := inbox{t, make(chan raft.RPC)}, t.peers.ctx.Done()
	t.peers.inbound.Go(func() {
		for {
			var rpc raft.RPC
			select {
			case rpc = <-t.Consumer():
			case <-closed:
				return
			}
			if err := admit(rpc); err != nil {
				rpc.Respond(nil, err)
				continue
			}
			if req, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
				amend(req, appliedSnapshot())
			}
			select {
			case in.amended <- rpc:
			case <-closed:
				return
			}
		}
	})
	return in
}

func (in inbox) Consumer() <-chan raft.RPC { return in.amended }

// amend keeps a follower from two mistakes that Raft makes after it has installed a
// snapshot. That is s, or nil.
func amend(req *raft.AppendEntriesRequest, s *raft.SnapshotMeta) {
	// It would commit up to its own log's end, which may not be the leader's.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
	// It would look for the snapshot's last entry in its log, and refuse what follows.
	if s != nil && req.PrevLogEntry == s.Index && req.PrevLogTerm == s.Term {
		req.PrevLogEntry = 0 // nothing to look for
	}
}
