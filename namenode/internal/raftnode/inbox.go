package raftnode

import "github.com/hashicorp/raft"

// An inbox is a raft.Transport that checks and corrects the peers' requests before Raft sees them.
// Heartbeats bypass the inbox, through Raft's fast path, since they change no log.
type inbox struct {
	*transport
	amended chan raft.RPC
}

func newInbox(t *transport, admit func(raft.RPC) error, appliedSnapshot func() *raft.SnapshotMeta) inbox {
	in, closed := inbox{t, make(chan raft.RPC)}, t.peers.ctx.Done()
	t.peers.inbound.Go(func() {
		for {
			var request raft.RPC
			select {
			case request = <-t.Consumer():
			case <-closed:
				return
			}
			if err := admit(request); err != nil {
				request.Respond(nil, err)
				continue
			}
			if req, ok := request.Command.(*raft.AppendEntriesRequest); ok {
				amend(req, appliedSnapshot())
			}
			select {
			case in.amended <- request:
			case <-closed:
				return
			}
		}
	})
	return in
}

func (in inbox) Consumer() <-chan raft.RPC { return in.amended }

// amend modifies an AppendEntries request to work around two mistakes that a hashicorp/raft
// follower makes after it has installed a snapshot. s is the follower's latest snapshot, or nil.
func amend(req *raft.AppendEntriesRequest, s *raft.SnapshotMeta) {
	// Cap the commit index at the request's last entry. The follower would otherwise commit up to
	// the end of its own log, whose last entries may differ from the leader's.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
	// If the request's entries follow straight after the snapshot, the follower would look for the
	// snapshot's last entry in its log, fail to find it, and reject them.
	if s != nil && req.PrevLogEntry == s.Index && req.PrevLogTerm == s.Term {
		req.PrevLogEntry = 0 // makes Raft skip the consistency check, which the snapshot has just passed
	}
}
