package steward

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/tusk/tusk/namenode/internal/plan"
	"github.com/tusk/tusk/namenode/internal/state"
	"github.com/tusk/tusk/namenode/internal/statepb"
	"github.com/tusk/tusk/proto/fspb"
)

const maxRecoveries = 32 // under way at once

var errDead = errors.New("it has been declared dead")

// recoverFiles closes the files that were taken from a writer, or truncated
// inside a block.
func (s *Steward) recoverFiles(ctx context.Context) {
	c := s.recoveries
	defer c.workers.Wait()
	for {
		_, freed := c.await(ctx)
		err := s.State.View(func(v *state.View) error {
			for _, file := range freed {
				if !v.AwaitsRecovery(file) {
					c.forget(file)
				}
			}
			for file := range v.Recoveries() {
				if c.full() {
					break
				}
				if !c.held(file) {
					c.start(file, func() error {
						err := s.recoverFile(ctx, file)
						s.warn(ctx, "cannot recover a file yet", err, slog.Uint64("file", file))
						return err
					})
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return // the term is over, or the namenode is stopping
		}
	}
}

// recoverFile makes one attempt, under a stamp of its own, so that the late
// calls of an earlier one are refused.
func (s *Steward) recoverFile(ctx context.Context, file uint64) error {
	begun, err := s.term.Propose(ctx, &statepb.Command{Op: &statepb.Command_BeginRecovery{BeginRecovery: &statepb.BeginRecovery{FileId: file}}})
	if err != nil {
		return err
	}
	cluster, err := state.Read(s.State, s.Cluster)
	if err != nil {
		return err
	}
	b := begun.Block
	answers := askAll(cluster.Nodes(b.Nodes(statepb.Good)), func(n plan.Node) plan.Answer { return s.beginRecovery(ctx, n, b) })
	length, nodes, err := plan.Recover(b, answers)
	if err != nil {
		return fmt.Errorf("%w %s", err, failures(answers))
	}

	finish := &statepb.FinishRecovery{Block: &fspb.Block{Id: b.Id, Stamp: b.RecoveryStamp, Length: length}}
	answers = askAll(nodes, func(n plan.Node) plan.Answer { return s.finishRecovery(ctx, n, finish.Block) })
	for _, a := range answers {
		if a.Err == nil {
			finish.Nodes = append(finish.Nodes, a.Node.Number)
		}
	}
	if _, err := s.term.Propose(ctx, &statepb.Command{Op: &statepb.Command_FinishRecovery{FinishRecovery: finish}}); err != nil {
		return fmt.Errorf("%w %s", err, failures(answers))
	}
	return nil
}

func (s *Steward) beginRecovery(ctx context.Context, n plan.Node, b *statepb.Block) plan.Answer {
	a := plan.Answer{Node: n}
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

func (s *Steward) finishRecovery(ctx context.Context, n plan.Node, agreed *fspb.Block) plan.Answer {
	return plan.Answer{Node: n, Err: s.call(ctx, n, slowCall, func(ctx context.Context, dn fspb.DatanodeServiceClient, target *fspb.Target) error {
		_, err := dn.FinishRecovery(ctx, &fspb.FinishRecoveryRequest{Target: target, Block: agreed})
		return err
	})}
}
