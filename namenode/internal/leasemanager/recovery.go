package leasemanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/tusk/tusk/namenode/internal/datanodeclient"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/namenode/internal/workqueue"
	"github.com/tusk/tusk/proto/fspb"
)

const maxRecoveries = 32 // the most block recoveries in progress at once

var errDead = errors.New("it has been declared dead")

// A recoverer runs block recovery for the files whose lease was revoked, or that were truncated
// inside a block, and then closes them. It lists such files once at the start of the term, and the
// state machine notifies it of each later one.
type recoverer struct {
	*Manager
	work  *workqueue.Queue
	queue []uint64 // the files to recover next; only the run goroutine uses it

	mu       sync.Mutex
	noticed  []uint64
	failures map[uint64]error // why the last attempt to recover each file failed, by file ID
}

func newRecoverer(m *Manager) *recoverer {
	return &recoverer{Manager: m, work: workqueue.New(maxRecoveries), failures: map[uint64]error{}}
}

func (r *recoverer) notice(files []uint64) {
	if len(files) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noticed = append(r.noticed, files...)
	r.work.Due.Raise()
}

func (r *recoverer) takeNoticed() []uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	noticed := r.noticed
	r.noticed = nil
	return noticed
}

func (r *recoverer) setFailure(file uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures[file] = err; err == nil {
		delete(r.failures, file)
	}
}

// RecoveryFailure returns why the last attempt to recover a file failed, or nil.
func (m *Manager) RecoveryFailure(file uint64) error {
	m.recoverer.mu.Lock()
	defer m.recoverer.mu.Unlock()
	return m.recoverer.failures[file]
}

func (r *recoverer) forget(file uint64) {
	r.work.Forget(file)
	r.setFailure(file, nil)
}

func (r *recoverer) run(ctx context.Context) {
	defer r.work.Wait()
	var err error
	r.queue, err = fsm.Read(r.cfg.State, func(v *fsm.View) []uint64 { return slices.Collect(v.Recoveries()) })
	for err == nil { // until the term is over, or the namenode is stopping
		_, freed := r.work.Await(ctx)
		noticed := r.takeNoticed()
		for _, file := range noticed {
			r.forget(file) // any earlier failure was in the recovery of another block
		}
		r.queue = append(append(r.queue, noticed...), freed...)
		err = r.cfg.State.View(func(v *fsm.View) error {
			for ; len(r.queue) > 0 && !r.work.Full(); r.queue = r.queue[1:] {
				r.start(ctx, v, r.queue[0])
			}
			return ctx.Err()
		})
	}
}

func (r *recoverer) start(ctx context.Context, v *fsm.View, file uint64) {
	switch b := v.RecoveringBlock(file); {
	case r.work.Busy(file):
	case b == nil:
		r.forget(file)
	default:
		cluster := r.cfg.Cluster(v)
		r.work.Start(file, func() error {
			err := r.attempt(ctx, b, cluster)
			r.setFailure(file, err)
			r.failureLog.Warn(ctx, "cannot recover a file yet", err, slog.Uint64("file", file))
			return err
		})
	}
}

// attempt makes one attempt to recover and close b. Each attempt has a new generation stamp, so
// that datanodes reject late calls from an earlier attempt.
func (r *recoverer) attempt(ctx context.Context, b *fsmpb.Block, cluster placement.Cluster) error {
	// On a retry, first ask the datanodes again under the previous recovery stamp. That shows whether
	// a new attempt could succeed, without adding an entry to the log.
	if b.RecoveryStamp != 0 {
		if _, err := r.poll(ctx, b, cluster); err != nil {
			return err
		}
	}
	begin := &fsmpb.Command_BeginRecovery{BeginRecovery: &fsmpb.BeginRecovery{FileId: b.File}}
	begun, err := r.term.Propose(ctx, &fsmpb.Command{Op: begin})
	if err != nil {
		return err
	}
	b = begun.Block
	plan, err := r.poll(ctx, b, cluster)
	if err != nil {
		return err
	}

	agreed := &fspb.Block{Id: b.Id, Stamp: b.RecoveryStamp, Length: plan.Length}
	replies := datanodeclient.AskAll(plan.Nodes, func(n placement.Node) placement.ReplicaReply {
		return r.finishRecovery(ctx, n, agreed)
	})
	finish := &fsmpb.FinishRecovery{Block: agreed, Corrupt: placement.Numbers(plan.Corrupt)}
	for _, reply := range replies {
		if reply.Err == nil {
			finish.Nodes = append(finish.Nodes, reply.Node.Number)
		}
	}
	op := &fsmpb.Command_FinishRecovery{FinishRecovery: finish}
	if _, err := r.term.Propose(ctx, &fsmpb.Command{Op: op}); err != nil {
		return fmt.Errorf("%w %s", err, datanodeclient.ListErrors(replies))
	}
	return nil
}

// poll sends b's recovery stamp to each datanode of the pipeline, which fences the old writer, and
// plans the recovery from the replicas that they report.
func (r *recoverer) poll(
	ctx context.Context, b *fsmpb.Block, cluster placement.Cluster,
) (placement.RecoveryPlan, error) {
	pipeline := cluster.Nodes(b.Nodes(fsmpb.Valid))
	replies := datanodeclient.AskAll(pipeline, func(n placement.Node) placement.ReplicaReply {
		return r.beginRecovery(ctx, n, b)
	})
	plan, err := placement.PlanRecovery(b, replies)
	if err != nil {
		return plan, fmt.Errorf("%w %s", err, datanodeclient.ListErrors(replies))
	}
	return plan, nil
}

func (m *Manager) beginRecovery(ctx context.Context, n placement.Node, b *fsmpb.Block) placement.ReplicaReply {
	reply := placement.ReplicaReply{Node: n}
	begin := func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		if n.Dead() {
			return errDead
		}
		req := &fspb.BeginRecoveryRequest{Target: target, BlockId: b.Id, RecoveryStamp: b.RecoveryStamp}
		resp, err := dn.BeginRecovery(ctx, req)
		reply.Replica = resp.GetReplica()
		return err
	}
	reply.Err = m.datanodes.Call(ctx, n, datanodeclient.QuickTimeout, begin)
	return reply
}

func (m *Manager) finishRecovery(ctx context.Context, n placement.Node, agreed *fspb.Block) placement.ReplicaReply {
	finish := func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		_, err := dn.FinishRecovery(ctx, &fspb.FinishRecoveryRequest{Target: target, Block: agreed})
		return err
	}
	return placement.ReplicaReply{Node: n, Err: m.datanodes.Call(ctx, n, datanodeclient.SyncTimeout, finish)}
}
