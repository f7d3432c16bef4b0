package state

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/namenode/internal/store"
)

// errUnknownCommand stops a namenode: skipping the command would make its state
// differ from that of the others.
var errUnknownCommand = fault.Unsupported.Errorf("this release does not know its command; run a newer release")

// An Entry is a committed entry of the log.
type Entry struct {
	Index   uint64
	Command *statepb.Command // nil if the entry only advances the index
}

// A txn applies the commands of one batch.
type txn struct {
	View
	changes Changes
	// mustFlush is set when the members or the timeline change. After a crash, a namenode
	// must find its peers, and recognize a fork, before it can learn which entries to replay.
	mustFlush bool

	// These belong to the command being applied.
	index    uint64
	nowMS    int64
	caller   *statepb.Caller
	precheck *statepb.Precheck
	result   *statepb.Result
	unsaved  map[uint64]*statepb.Inode
	capped   []capped
}

// Apply applies a batch at once, and returns a result for each entry. A crash may
// take the state back to the end of an earlier batch, so the caller replays its
// log after each start: an entry that was applied before is skipped, and its
// result is nil. An error ends Health.
func (m *Machine) Apply(batch []Entry) ([]*statepb.Result, error) {
	results := make([]*statepb.Result, len(batch))
	if len(batch) == 0 || batch[len(batch)-1].Index <= m.Applied() {
		return results, nil
	}
	t := txn{unsaved: map[uint64]*statepb.Inode{}}
	err := m.db.Update(func(tx *store.Tx) (err error) {
		t.View = View{tx: tx, loaded: map[uint64]*statepb.Inode{}}
		for i, e := range batch {
			if e.Index <= t.Applied() {
				continue
			}
			if results[i], err = t.apply(e); err != nil {
				return fmt.Errorf("log entry %d: %w", e.Index, err)
			}
			t.meta().AppliedIndex = e.Index
		}
		metas.Put(tx, nil, t.meta())
		return nil
	})
	if err == nil && t.mustFlush {
		err = m.db.Flush()
	}
	if err != nil {
		return nil, m.Fail(err)
	}
	m.meta.Store(t.meta())
	if watch := m.watcher.Load(); watch != nil {
		(*watch)(t.changes)
	}
	return results, nil
}

func (t *txn) apply(e Entry) (*statepb.Result, error) {
	cmd := e.Command
	if cmd == nil {
		return nil, nil
	}
	if receipt := t.Receipt(cmd.RequestId); receipt != nil {
		return receipt, nil
	}
	t.index, t.nowMS, t.caller, t.precheck = e.Index, cmd.NowMs, cmd.Caller, cmd.Precheck
	t.result, t.capped = &statepb.Result{Index: e.Index}, nil
	err := t.tx.Try(func() error {
		if err := t.dispatch(cmd); err != nil {
			return err
		}
		return t.checkQuotas(cmd)
	})
	if errors.Is(err, errUnknownCommand) {
		return nil, err
	}
	if err != nil {
		clear(t.loaded)
		t.result = &statepb.Result{
			Index:   e.Index,
			Fault:   string(fault.KindOf(err)),
			Message: strings.ToValidUTF8(err.Error(), "\uFFFD"),
		}
	} else {
		t.saveInodes()
	}
	clear(t.unsaved)
	if !errors.Is(err, errTreeChanged) { // its caller is to try again under the same request ID
		t.fileReceipt(cmd.RequestId)
	}
	return t.result, nil
}

func (t *txn) dispatch(cmd *statepb.Command) error {
	switch op := cmd.Op.(type) {
	case *statepb.Command_Genesis:
		return t.genesis(op.Genesis)
	case *statepb.Command_Barrier:
		return nil
	case *statepb.Command_RaiseFeatureLevel:
		return t.raiseFeatureLevel(feature.Of(op.RaiseFeatureLevel.Level))
	case *statepb.Command_BeginTimeline:
		t.beginTimeline(op.BeginTimeline)
		return nil
	case *statepb.Command_SetNamenode:
		return t.setNamenode(op.SetNamenode)
	case *statepb.Command_Register:
		return t.register(op.Register)
	case *statepb.Command_SetDead:
		return t.setDead(op.SetDead)
	case *statepb.Command_AddUser:
		return t.addUser(op.AddUser)
	case *statepb.Command_RevokeUser:
		return t.revokeUser(op.RevokeUser)

	case *statepb.Command_Mkdir:
		return t.mkdir(op.Mkdir)
	case *statepb.Command_Rename:
		return t.rename(op.Rename)
	case *statepb.Command_Delete:
		return t.delete(op.Delete)
	case *statepb.Command_SetAttributes:
		return t.setAttributes(op.SetAttributes)
	case *statepb.Command_Truncate:
		return t.truncate(op.Truncate)
	case *statepb.Command_Concat:
		return t.concat(op.Concat)
	case *statepb.Command_Reap:
		t.reap(reapBatch)
		return nil
	case *statepb.Command_Undelete:
		return t.undelete(op.Undelete)
	case *statepb.Command_PurgeDeleted:
		t.purgeDeleted(op.PurgeDeleted.After)
		return nil
	case *statepb.Command_ReleaseDeleted:
		t.releaseDeleted(op.ReleaseDeleted)
		return nil

	case *statepb.Command_Create:
		return t.create(op.Create)
	case *statepb.Command_Append:
		return t.append(op.Append)
	case *statepb.Command_AddBlock:
		return t.addBlock(op.AddBlock)
	case *statepb.Command_AbandonBlock:
		return t.abandonBlock(op.AbandonBlock)
	case *statepb.Command_RecordLength:
		return t.recordLength(op.RecordLength)
	case *statepb.Command_NewStamp:
		return t.newStamp(op.NewStamp)
	case *statepb.Command_AddPipelineNode:
		return t.addPipelineNode(op.AddPipelineNode)
	case *statepb.Command_UpdatePipeline:
		return t.updatePipeline(op.UpdatePipeline)
	case *statepb.Command_Complete:
		return t.complete(op.Complete)

	case *statepb.Command_RecoverLease:
		return t.recoverLease(op.RecoverLease)
	case *statepb.Command_ExpireLease:
		return t.expireLease(op.ExpireLease)
	case *statepb.Command_BeginRecovery:
		return t.beginRecovery(op.BeginRecovery)
	case *statepb.Command_FinishRecovery:
		return t.finishRecovery(op.FinishRecovery)

	case *statepb.Command_BeginCopy:
		return t.beginCopy(op.BeginCopy)
	case *statepb.Command_Observe:
		t.observe(op.Observe)
		return nil
	case *statepb.Command_Trim:
		return t.trim(op.Trim)
	case *statepb.Command_AckTombstones:
		t.ackTombstones(op.AckTombstones)
		return nil

	case *statepb.Command_AcquireJobLease:
		return t.acquireJobLease(op.AcquireJobLease)
	case *statepb.Command_UpdateRecords:
		return t.updateRecords(op.UpdateRecords)
	case *statepb.Command_CommitTask:
		return t.commitTask(op.CommitTask)
	case *statepb.Command_PublishOutput:
		return t.publishOutput(op.PublishOutput)
	case *statepb.Command_ReleaseJobLease:
		return t.releaseJobLease(op.ReleaseJobLease)

	case *statepb.Command_Drain:
		return t.drain(op.Drain)
	case *statepb.Command_Forget:
		return t.forget(op.Forget)
	case *statepb.Command_RemoveNamenode:
		t.removeNamenode(op.RemoveNamenode)
		return nil
	}
	return errUnknownCommand
}
