package fsm

import (
	"cmp"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// From its most significant bit down, a block ID is a zero bit, a randomly chosen number called
	// the block epoch, and a serial number of blockSerialBits bits.
	blockSerialBits = 40
	maxBlockEpoch   = 1<<(63-blockSerialBits) - 1
)

func (t *txn) genesis(g *fsmpb.Genesis) error {
	meta := t.meta()
	if meta.ClusterId != "" {
		return errcode.Exists.Errorf("the cluster exists already")
	}
	if err := t.raiseFeatureLevel(feature.Of(g.FeatureLevel)); err != nil {
		return err
	}
	meta.ClusterId, meta.Superuser = g.ClusterId, g.Superuser
	meta.LastInode = rootID
	meta.LastBlock = uint64(g.BlockEpoch) << blockSerialBits
	t.putInode(&fsmpb.Inode{
		Id: rootID, IsDir: true, Mode: 0o755, Owner: g.Superuser, Group: supergroup, ModifiedMs: t.nowMS,
	})
	return t.setNamenode(g.Founder)
}

// Namenodes returns the namenodes that have joined.
func (v *View) Namenodes() []*fspb.Namenode {
	var all []*fspb.Namenode
	for _, n := range namenodes.Scan(v.tx, nil, nil) {
		all = append(all, n)
	}
	return all
}

// setNamenode records n, replacing any namenode that has the same name or Raft ID.
func (t *txn) setNamenode(n *fspb.Namenode) error {
	err := cmp.Or(
		CheckLabel("Raft ID", n.GetRaftId()),
		CheckLabel("namenode's name", n.GetName()),
		CheckLabel("namenode's address", n.GetAddr()),
	)
	if err != nil {
		return err
	}
	for _, old := range t.Namenodes() {
		if old.Name == n.Name {
			namenodes.Delete(t.tx, kvstore.Key(old.RaftId))
		}
	}
	namenodes.Put(t.tx, kvstore.Key(n.RaftId), n)
	t.mustFlush = true
	return nil
}

func (t *txn) removeNamenode(req *fspb.RemoveNamenodeRequest) {
	namenodes.Delete(t.tx, kvstore.Key(req.RaftId))
	t.mustFlush = true
}
