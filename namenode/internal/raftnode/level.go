package raftnode

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

// levelPollTimeout is how long a namenode has to say which feature level it knows.
const levelPollTimeout = 2 * time.Second

// checkLevel rejects a command that needs a higher feature level than the cluster's, because some
// namenode might not be able to apply it.
func (t *Term) checkLevel(cmd *fsmpb.Command) error {
	current := t.node.state.FeatureLevel()
	if current == feature.Newest || cmd.GetRaiseFeatureLevel() != nil {
		return nil
	}
	if need := feature.Required(cmd); need > current {
		return errcode.Unsupported.Errorf("this needs feature level %d, and the cluster is at %d; "+
			"upgrade and start every namenode, and the level rises by itself", need, current)
	}
	return nil
}

// keepRaisingLevel raises the cluster's feature level as its namenodes are upgraded. It returns
// once the level is the newest that this release knows, or when ctx ends.
func (t *Term) keepRaisingLevel(ctx context.Context) {
	pace := backoff.Backoff{Min: 20 * time.Millisecond, Max: time.Second}
	for !t.raiseLevel(ctx) {
		if pace.Wait(ctx) != nil {
			return
		}
	}
}

// raiseLevel raises the feature level to the highest that every member knows, and reports whether
// the cluster is now at the newest level that this release knows.
func (t *Term) raiseLevel(ctx context.Context) bool {
	// Hold the lock so that no namenode joins between asking the members for their levels and
	// raising the level.
	t.membershipMu.Lock()
	defer t.membershipMu.Unlock()
	current := t.node.state.FeatureLevel()
	common := t.node.commonLevel(ctx)
	if common <= current {
		return current >= t.node.KnownLevel()
	}
	raise := &fsmpb.Command_RaiseFeatureLevel{RaiseFeatureLevel: &fsmpb.RaiseFeatureLevel{Level: uint32(common)}}
	if _, err := t.Propose(ctx, &fsmpb.Command{Op: raise}); err != nil {
		return false
	}
	t.node.cfg.Log.Info("raised the feature level", "level", common)
	return t.beginTimeline(ctx) == nil && common == t.node.KnownLevel()
}

// LevelIsDue reports whether the leader is about to raise the feature level.
func (n *Node) LevelIsDue(ctx context.Context) bool {
	return n.commonLevel(ctx) > n.state.FeatureLevel()
}

// commonLevel returns the highest feature level that every member knows.
func (n *Node) commonLevel(ctx context.Context) feature.Level {
	current := n.state.FeatureLevel()
	if current >= n.KnownLevel() {
		return current
	}
	members, err := n.Namenodes()
	// Keep the current feature level while Raft has a server that the state does not list. Such a namenode is being
	// replaced but may still get the log, and its release is unknown.
	unlisted := func(s raft.Server) bool { return !isMember(members, string(s.ID)) }
	if err != nil || slices.ContainsFunc(n.servers(), unlisted) {
		return current
	}
	common := n.KnownLevel()
	for _, m := range members {
		if common = min(common, n.levelKnownBy(ctx, m)); common <= current {
			return current
		}
	}
	return common
}

// levelKnownBy asks a member for the newest feature level that its release knows. A
// member that does not answer may run any release, so it counts as knowing Level1.
func (n *Node) levelKnownBy(ctx context.Context, member *fspb.Namenode) feature.Level {
	if member.RaftId == n.self.RaftId {
		return n.KnownLevel()
	}
	status := n.statusOf(ctx, member, levelPollTimeout)
	if status == nil {
		return feature.Level1
	}
	return feature.Of(status.KnownFeatureLevel)
}

// checkJoinerLevel rejects a joining namenode whose release is too old to apply the log.
func (t *Term) checkJoinerLevel(req *fspb.JoinRequest) error {
	known, current := feature.Of(req.KnownFeatureLevel), t.node.state.FeatureLevel()
	if known < current {
		return errcode.Unsupported.Errorf("the cluster is at feature level %d, and the release of namenode %s knows "+
			"only %d; upgrade it",
			current, req.Node.GetName(), known)
	}
	return nil
}
