package xceiver

import (
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// The functions in this file decide, from a block token's claims alone, whether the token covers a request.

const (
	opRead     = fspb.BlockOperation_BLOCK_OPERATION_READ
	opCreate   = fspb.BlockOperation_BLOCK_OPERATION_CREATE
	opAppend   = fspb.BlockOperation_BLOCK_OPERATION_APPEND
	opReopen   = fspb.BlockOperation_BLOCK_OPERATION_REOPEN
	opTransfer = fspb.BlockOperation_BLOCK_OPERATION_TRANSFER
	opCopy     = fspb.BlockOperation_BLOCK_OPERATION_COPY
	opAnyWrite = fspb.BlockOperation_BLOCK_OPERATION_ANY_WRITE
)

// stagesOf maps the operation that a block token allows to the stages (Hadoop's BlockConstructionStage) that a write
// request with that token may name.
var stagesOf = map[fspb.BlockOperation][]hadooppb.Stage{
	opCreate: {hadooppb.Stage_STAGE_CREATE},
	opAppend: {hadooppb.Stage_STAGE_APPEND},
	opReopen: {
		hadooppb.Stage_STAGE_APPEND, hadooppb.Stage_STAGE_APPEND_RECOVERY,
		hadooppb.Stage_STAGE_STREAMING_RECOVERY, hadooppb.Stage_STAGE_CLOSE_RECOVERY,
	},
	opCopy: {hadooppb.Stage_STAGE_COPY_OPEN, hadooppb.Stage_STAGE_COPY_FINALIZED},
}

func notAllowed(c *fspb.BlockClaims, what string) error {
	return errcode.Unauthenticated.Errorf("the token for block %d does not allow %s", c.Block, what)
}

// checkWrite fails unless the block token's claims c allow a write of b, with the pipeline setup s, on the datanode
// whose storage ID is self. The nodes of b are the datanodes that follow this one in the pipeline.
func checkWrite(c *fspb.BlockClaims, self string, b *fspb.LocatedBlock, s datatransfer.Setup) error {
	used, issued := b.GetBlock().GetStamp(), c.Stamp
	switch c.Operation {
	case opAnyWrite:
		return nil
	case opAppend:
		used = s.NewStamp
	case opReopen:
		used, issued = s.NewStamp, c.NewStamp
	default:
	}
	switch {
	case !slices.Contains(stagesOf[c.Operation], s.Stage):
		return notAllowed(c, "a write at "+s.Stage.String())
	case used != issued:
		return errcode.Unauthenticated.Errorf("the token for block %d is for generation stamp %d, not %d",
			c.Block, issued, used)
	}
	return checkPipeline(c, self, c.Nodes, b.Nodes)
}

// checkTransfer fails unless the block token's claims c allow the datanode whose storage ID is self to send its replica
// to targets.
func checkTransfer(c *fspb.BlockClaims, self string, targets []*fspb.Datanode) error {
	switch {
	case c.Operation == opAnyWrite:
		return nil
	case c.Operation != opTransfer:
		return notAllowed(c, "a transfer")
	}
	return checkPipeline(c, self, []*fspb.BlockClaims_Node{c.Joining}, targets)
}

// checkPipeline fails unless the block token's claims c name the datanode whose storage ID is self, and the targets are
// distinct other datanodes from allowed. The error blames a wrong target as the pipeline's failed datanode, so that a
// writer drops a datanode that has moved to a new address.
func checkPipeline(c *fspb.BlockClaims, self string, allowed []*fspb.BlockClaims_Node, targets []*fspb.Datanode) error {
	isSelf := func(n *fspb.BlockClaims_Node) bool { return n.GetStorageId() == self }
	if !slices.ContainsFunc(c.Nodes, isSelf) {
		return errcode.Unauthenticated.Errorf("this datanode is not in the pipeline of block %d", c.Block)
	}
	unused := slices.DeleteFunc(slices.Clone(allowed), isSelf)
	for _, target := range targets {
		i := slices.IndexFunc(unused, func(n *fspb.BlockClaims_Node) bool { return n.GetAddr() == target.Addr })
		if i < 0 {
			err := errcode.Unauthenticated.Errorf("the namenode did not choose it for the pipeline of block %d", c.Block)
			return &datatransfer.NodeError{Node: target, Err: err}
		}
		unused = slices.Delete(unused, i, i+1)
	}
	return nil
}

// writeNeedsLeader reports whether a write must be confirmed by the leading namenode, which alone knows
// whether the block is still open. A copy needs no confirmation, because only datanodes have tokens for
// copies. Nor does a new block whose writer has the cluster credential, and so could sign any token.
func writeNeedsLeader(c *fspb.BlockClaims) bool {
	return c.Operation != opCopy && (c.Operation != opCreate || c.Holder != nil)
}

// readNeedsLeader reports whether a read of replica up to the offset end must be confirmed by the
// leading namenode. The read may then return bytes that were written after the token was issued, when
// its holder may have lost the permission to read the file.
func readNeedsLeader(c *fspb.BlockClaims, replica *fspb.Block, end int64) bool {
	return c.Holder != nil && (replica.GetStamp() > c.Stamp || end > c.Length)
}
