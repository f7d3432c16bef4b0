package fsm

import (
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// maxPagePaths keeps a page of holdings well inside gRPC's limit on a message.
const maxPagePaths = 1 << 20

func (t *txn) drain(req *fspb.DrainRequest) error {
	d, err := t.Registered(req.StorageId)
	if err != nil {
		return err
	}
	successor := func(o *fsmpb.Datanode) bool { return o.Number != d.Number && !o.Dead && !o.Info.Draining }
	if !req.Cancel && !slices.ContainsFunc(t.Datanodes(), successor) {
		return errcode.Invalid.Errorf("no other worker could take the blocks of %s; add one first", d.Info.Name)
	}
	d.Info.Draining = !req.Cancel
	t.putDatanode(d)
	return nil
}

// forget keeps the node's locations and tombstones, so that it is never a
// mistake for good: if the node registers again, its replicas count again.
func (t *txn) forget(req *fspb.ForgetRequest) error {
	d, err := t.Registered(req.StorageId)
	if err != nil {
		return err
	}
	d.Dead, d.Info.Forgotten = true, true
	t.putDatanode(d)
	return nil
}

// draining is asked again as a block is sent, because the leader chose the node
// from an earlier state. So one that has been drained stays empty.
func (v *View) draining(node uint64) bool {
	return datanodes.Get(v.tx, kvstore.IDs(node)).GetInfo().GetDraining()
}

// Drained reports whether a datanode is draining, and has nothing left.
func (v *View) Drained(d *fsmpb.Datanode) bool {
	if !d.Info.Draining {
		return false
	}
	held, _ := holdings.First(v.tx, kvstore.IDs(d.Number), nil)
	return held == nil && !v.HasTombstones(d.Number)
}

// spares reports whether b can do without its good replica on a node, if the
// survivors keep theirs. One that is draining is owed fewer in a small cluster.
func (v *View) spares(b *fsmpb.Block, node uint64, survivors []uint64) bool {
	need := int(b.Replication)
	if v.draining(node) {
		members := slices.DeleteFunc(v.Datanodes(), func(d *fsmpb.Datanode) bool { return d.Info.Draining || d.Info.Forgotten })
		need = max(1, min(need, len(members)))
	}
	return len(slices.DeleteFunc(slices.Clone(survivors), v.draining)) >= need
}

// ListHoldings describes one page of a datanode's blocks.
func (v *View) ListHoldings(req *fspb.ListHoldingsRequest, live func(node uint64) bool) (*fspb.ListHoldingsResponse, error) {
	d, err := v.Registered(req.StorageId)
	if err != nil {
		return nil, err
	}
	resp := &fspb.ListHoldingsResponse{}
	size := 0
	for _, id := range v.Holdings(d.Number, req.After) {
		b := v.mustBlock(id)
		h := &fspb.Holding{
			Open: b.Open, Sound: b.On(d.Number).GetStanding() == fsmpb.Good,
			Last: !slices.ContainsFunc(b.Nodes(fsmpb.Good), func(node uint64) bool { return node != d.Number && live(node) }),
		}
		if h.Open || h.Last {
			h.Path, _ = v.pathOf(b.File, "") // it fails only for a deleted file
		}
		resp.Holdings = append(resp.Holdings, h)
		if size += len(h.Path); size > maxPagePaths || len(resp.Holdings) == pageSize {
			resp.Next = id
			break
		}
	}
	return resp, nil
}
