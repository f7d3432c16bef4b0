package fsmpb

import (
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// The standings, by shorter names.
const (
	Unlisted = Standing_STANDING_UNSPECIFIED
	Good     = Standing_STANDING_GOOD
	Stray    = Standing_STANDING_STRAY
	Corrupt  = Standing_STANDING_CORRUPT
)

// Err returns the reason for which the command was refused, or nil.
func (r *Result) Err() error {
	if r.GetFault() == "" {
		return nil
	}
	return &errcode.Error{Kind: errcode.Kind(r.Fault), Message: r.Message}
}

// IsOpen reports whether the file is being written or recovered.
func (n *Inode) IsOpen() bool { return n.Holder != "" || n.Recovering }

// Version returns the block's ID, stamp and length.
func (b *Block) Version() *fspb.Block {
	return &fspb.Block{Id: b.Id, Stamp: b.Stamp, Length: b.Length}
}

// IsClosedAt reports whether the block exists, is closed, and is at version v.
func (b *Block) IsClosedAt(v *fspb.Block) bool {
	return b != nil && !b.Open && b.Id == v.GetId() && b.Stamp == v.GetStamp() && b.Length == v.GetLength()
}

// Matches reports whether r is a whole copy of this closed block. The stamp
// alone would not tell, because an append may keep it.
func (b *Block) Matches(r *fspb.Replica) bool {
	return r.GetState() == fspb.ReplicaState_REPLICA_STATE_FINALIZED && b.IsClosedAt(r.GetBlock())
}

// On returns the block's location on a datanode, or nil.
func (b *Block) On(node uint64) *Location {
	for _, l := range b.GetLocations() {
		if l.Node == node {
			return l
		}
	}
	return nil
}

// Nodes returns the datanodes on which the block has the given standing.
func (b *Block) Nodes(s Standing) []uint64 {
	var nodes []uint64
	for _, l := range b.GetLocations() {
		if l.Standing == s {
			nodes = append(nodes, l.Node)
		}
	}
	return nodes
}
