package fsm

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// A state that is restored or recovered has lost some of its history, which
// datanodes and clients still remember. It begins a new era, in which no number
// that the lost history issued is issued again.

// jobEpochLeap fences a jobtracker of the lost history. Epochs are part of every
// attempt's name, so they cannot leap as far as the rest.
const jobEpochLeap = 1000

// Era returns zero, unless the cluster has been restored or recovered.
func (m *Machine) Era() uint64 { return m.meta.Load().Era }

// BeginEra makes the state that of a cluster of one namenode, whose log goes on
// from the era's index. That is the time in microseconds, since no other number
// is sure to be ahead of every lost history, even one that began from this state.
func (m *Machine) BeginEra(now time.Time, founder *fspb.Namenode) error {
	era := uint64(max(0, now.UnixMicro()))
	if meta := m.meta.Load(); era <= max(meta.AppliedIndex, meta.LastStamp, meta.LastInode) {
		return errcode.Invalid.Errorf("this machine's clock, at %s, is behind the cluster's last restore or recovery; set it right", now.Format(time.RFC3339))
	}
	err := m.db.Update(func(tx *kvstore.Tx) error {
		t := txn{View: View{tx: tx}}
		meta := t.meta()
		meta.Era, meta.AppliedIndex, meta.LastStamp, meta.LastInode = era, era, era, era
		t.changeBlockEpoch(RandomBlockEpoch())
		metas.Put(tx, nil, meta)
		if lease := t.JobLease(); lease != nil {
			lease.Epoch, lease.Released = lease.Epoch+jobEpochLeap, true
			jobLeases.Put(tx, nil, lease)
		}
		for _, n := range t.Namenodes() {
			namenodes.Delete(tx, kvstore.Key(n.RaftId))
		}
		return t.setNamenode(founder)
	})
	if err != nil {
		return err
	}
	return m.loadMeta()
}

// RandomBlockEpoch draws the high bits of a block ID.
func RandomBlockEpoch() uint32 { return 1 + rand.Uint32N(maxBlockEpoch) }

// changeBlockEpoch gives new blocks the first epoch, from the drawn one on, that is not in use. The serial number
// goes on counting, so that no ID is issued again even if an epoch is drawn twice.
func (t *txn) changeBlockEpoch(drawn uint32) {
	meta := t.meta()
	for epoch := uint64(drawn); ; epoch = epoch%maxBlockEpoch + 1 {
		_, first := blocks.First(t.tx, nil, kvstore.IDs(epoch<<blockSerialBits))
		if epoch != first.GetId()>>blockSerialBits && epoch != meta.LastBlock>>blockSerialBits {
			meta.LastBlock = epoch<<blockSerialBits | meta.LastBlock%(1<<blockSerialBits)
			return
		}
	}
}

// outran reports whether a lost history took r past b, by an append or a
// truncation. The version that b records is then gone from that datanode.
func (v *View) outran(b *fsmpb.Block, r *fspb.Replica) bool {
	held := r.GetBlock()
	return held != nil && held.Stamp < v.meta().Era && (held.Stamp > b.Stamp || held.Stamp == b.Stamp && held.Length > b.Length)
}

// follow has a file's last block recovered at the later version that a node
// holds. One in mid-file is left to go missing: the blocks after it were cut off.
func (t *txn) follow(b *fsmpb.Block, node uint64, held *fspb.Block) {
	c, err := t.ascend(b.File)
	if err != nil || c.last().OpenBlock != 0 || t.lastClosed(c.last()).GetId() != b.Id {
		return
	}
	file := c.last()
	t.popBlock(file, b)
	b.Stamp, b.Length = held.Stamp, min(b.Length, held.Length)
	file.Truncations++ // for all that is known
	t.openBlock(file, b, slices.Insert(b.Nodes(fsmpb.Good), 0, node))
	t.seize(file)
}
