package blockmanager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

const maxRecoveries = 32 // under way at once

var errDead = errors.New("it has been declared dead")

// A recoverer closes the files that were taken from a writer, or truncated
// inside a block. It lists them once, and is told of each later one.
type recoverer struct {
	*Steward
	chores *chores
	queue  []uint64 // belongs to run

	mu       sync.Mutex
	noticed  []uint64
	failures map[uint64]error // by file, of its last attempt
}

func newRecoverer(s *Steward) *recoverer {
	return &recoverer{Steward: s, chores: newChores(maxRecoveries), failures: map[uint64]error{}}
}

func (r *recoverer) notice(files []uint64) {
	if len(files) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noticed = append(r.noticed, files...)
	r.chores.due.raise()
}

func (r *recoverer) takeNews() []uint64 {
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
func (s *Steward) RecoveryFailure(file uint64) error {
	s.recoverer.mu.Lock()
	defer s.recoverer.mu.Unlock()
	return s.recoverer.failures[file]
}

func (r *recoverer) forget(file uint64) {
	r.chores.forget(file)
	r.setFailure(file, nil)
}

func (r *recoverer) run(ctx context.Context) {
	defer r.chores.workers.Wait()
	var err error
	r.queue, err = fsm.Read(r.State, func(v *fsm.View) []uint64 { return slices.Collect(v.Recoveries()) })
	for err == nil { // until the term is over, or the namenode is stopping
		_, freed := r.chores.await(ctx)
		noticed := r.takeNews()
		for _, file := range noticed {
			r.forget(file) // any failure was that of another block
		}
		r.queue = append(append(r.queue, noticed...), freed...)
		err = r.State.View(func(v *fsm.View) error {
			for ; len(r.queue) > 0 && !r.chores.full(); r.queue = r.queue[1:] {
				r.start(ctx, v, r.queue[0])
			}
			return ctx.Err()
		})
	}
}

func (r *recoverer) start(ctx context.Context, v *fsm.View, file uint64) {
	switch b := v.RecoveringBlock(file); {
	case r.chores.held(file):
	case b == nil:
		r.forget(file)
	default:
		cluster := r.Cluster(v)
		r.chores.start(file, func() error {
			err := r.attempt(ctx, b, cluster)
			r.setFailure(file, err)
			r.warn(ctx, "cannot recover a file yet", err, slog.Uint64("file", file))
			return err
		})
	}
}

// attempt tries once to close b, under a stamp of its own, so that the late calls
// of an earlier attempt are refused.
func (r *recoverer) attempt(ctx context.Context, b *fsmpb.Block, cluster placement.Cluster) error {
	// Asking again under the last stamp shows, without an entry in the log,
	// whether there is any point in a new one.
	if b.RecoveryStamp != 0 {
		if _, err := r.poll(ctx, b, cluster); err != nil {
			return err
		}
	}
	begun, err := r.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_BeginRecovery{BeginRecovery: &fsmpb.BeginRecovery{FileId: b.File}}})
	if err != nil {
		return err
	}
	b = begun.Block
	verdict, err := r.poll(ctx, b, cluster)
	if err != nil {
		return err
	}

	finish := &fsmpb.FinishRecovery{Block: &fspb.Block{Id: b.Id, Stamp: b.RecoveryStamp, Length: verdict.Length}, Damaged: placement.Numbers(verdict.Damaged)}
	answers := askAll(verdict.Nodes, func(n placement.Node) placement.Answer { return r.finishRecovery(ctx, n, finish.Block) })
	for _, a := range answers {
		if a.Err == nil {
			finish.Nodes = append(finish.Nodes, a.Node.Number)
		}
	}
	if _, err := r.term.Propose(ctx, &fsmpb.Command{Op: &fsmpb.Command_FinishRecovery{FinishRecovery: finish}}); err != nil {
		return fmt.Errorf("%w %s", err, failures(answers))
	}
	return nil
}

// poll fences b's pipeline under its recovery stamp, and judges what is there.
func (r *recoverer) poll(ctx context.Context, b *fsmpb.Block, cluster placement.Cluster) (placement.Verdict, error) {
	answers := askAll(cluster.Nodes(b.Nodes(fsmpb.Good)), func(n placement.Node) placement.Answer { return r.beginRecovery(ctx, n, b) })
	verdict, err := placement.Recover(b, answers)
	if err != nil {
		return verdict, fmt.Errorf("%w %s", err, failures(answers))
	}
	return verdict, nil
}

func (s *Steward) beginRecovery(ctx context.Context, n placement.Node, b *fsmpb.Block) placement.Answer {
	a := placement.Answer{Node: n}
	a.Err = s.call(ctx, n, quickCall, func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		if n.Dead() {
			return errDead
		}
		resp, err := dn.BeginRecovery(ctx, &fspb.BeginRecoveryRequest{Target: target, BlockId: b.Id, RecoveryStamp: b.RecoveryStamp})
		a.Replica = resp.GetReplica()
		return err
	})
	return a
}

func (s *Steward) finishRecovery(ctx context.Context, n placement.Node, agreed *fspb.Block) placement.Answer {
	return placement.Answer{Node: n, Err: s.call(ctx, n, syncCall, func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		_, err := dn.FinishRecovery(ctx, &fspb.FinishRecoveryRequest{Target: target, Block: agreed})
		return err
	})}
}
