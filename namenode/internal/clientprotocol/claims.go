package clientprotocol

import (
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// Hadoop's writers say less than Tusk's own, and some say more than is so. What
// gets recorded for them is what their pipeline's datanodes bear out.

// confirm returns the storage IDs that hold a block as its writer has ended it.
// It returns none if that is not the open block, which the namenode then judges.
//
// A node that has fallen silent since it acknowledged the block is not recorded,
// but does not fail the write either: its replica counts once it is reported.
func confirm(pipeline *fspb.InspectPipelineResponse, ended *fspb.Block) ([]string, error) {
	if open := pipeline.GetBlock(); open == nil || open.Id != ended.Id || open.Stamp != ended.Stamp {
		return nil, nil
	}
	var holders, others []string
	silent := 0
	for _, a := range pipeline.Answers {
		held := a.Replica.GetBlock()
		switch {
		case a.Replica.GetState() == fspb.ReplicaState_REPLICA_STATE_FINALIZED && held.GetStamp() == ended.Stamp && held.GetLength() == ended.Length:
			holders = append(holders, a.Node.GetStorageId())
		case a.Silent:
			silent++
			others = append(others, a.Node.GetName()+" does not answer")
		default:
			others = append(others, a.Node.GetName()+" does not hold it")
		}
	}
	if len(holders) == 0 || len(holders)+silent < min(2, len(pipeline.Answers)) {
		return nil, errcode.NoDatanodes.Errorf("block %d cannot be closed at %d bytes: %s; write the file again", ended.Id, ended.Length, strings.Join(others, ", "))
	}
	return holders, nil
}

// syncedPart returns how many of the flushed bytes of an open block are synced on
// every node of its pipeline that answers. Lease recovery may insist on those.
func syncedPart(pipeline *fspb.InspectPipelineResponse, flushed int64) int64 {
	synced, heard := flushed, false
	for _, a := range pipeline.GetAnswers() {
		switch {
		case a.Silent:
		case a.Replica.GetBlock().GetStamp() < pipeline.Block.GetStamp():
			return 0
		default:
			synced, heard = min(synced, a.Replica.GetSyncedLength()), true
		}
	}
	if !heard {
		return 0
	}
	return synced
}
