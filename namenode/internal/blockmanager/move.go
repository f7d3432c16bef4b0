package blockmanager

import (
	"context"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// maxMoves bounds the moves in one MoveBlocks call, so that each datanode has capacity left for
// repairs.
const maxMoves = maxNodeRepairs - 2

var errBlockBusy = errcode.Fenced.Errorf("it changed, or needed repair, meanwhile")

// A move is the balancer's transfer of one replica: a copy, followed by a trim of the source. It
// runs in the replication monitor's work queue, because the monitor would otherwise see the extra
// replica as excess and might trim the wrong one.
type move struct {
	block    *fsmpb.Block
	from, to placement.Node
	holders  []placement.Node // the block's holders after the move
	done     chan error
}

// MoveBlocks moves a few blocks from one datanode to another for the balancer, and waits for the
// moves to end. See fspb.AdminService.
func (m *Manager) MoveBlocks(ctx context.Context, req *fspb.MoveBlocksRequest) (*fspb.MoveBlocksResponse, error) {
	var resp fspb.MoveBlocksResponse
	var moves []*move
	err := m.State.View(func(v *fsm.View) (err error) {
		moves, resp.Next, err = m.chooseMoves(v, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	rm := m.replication
	rm.mu.Lock()
	rm.moves = append(rm.moves, moves...)
	rm.mu.Unlock()
	rm.repairs.Due.Raise()
	defer rm.dropMoves(func(mv *move) bool { return slices.Contains(moves, mv) })

	for _, mv := range moves {
		select {
		case err := <-mv.done:
			if err != nil {
				resp.Failure = err.Error()
				continue
			}
			resp.Bytes += mv.block.Length
		case <-rm.stopped:
			return nil, errcode.Unavailable.Errorf("the namenode stopped leading while it moved blocks")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return &resp, nil
}

func (m *Manager) chooseMoves(v *fsm.View, req *fspb.MoveBlocksRequest) (moves []*move, next uint64, err error) {
	cluster := m.Cluster(v)
	from, to := cluster.Node(v.Datanode(req.From).GetNumber()), cluster.Node(v.Datanode(req.To).GetNumber())
	if !from.Live() || !to.Live() {
		return nil, 0, errcode.NoDatanodes.Errorf("one of the two datanodes is not live")
	}
	var size int64
	for _, next = range v.BlocksOn(from.Number, req.After) {
		b := v.Block(next)
		holders := cluster.Move(b, from, to)
		if holders == nil || size+b.Length > req.MaxBytes || !v.CanReceive(b, to.Number) {
			continue
		}
		moves = append(moves, &move{b, from, to, holders, make(chan error, 1)})
		if size += b.Length; size >= req.EnoughBytes || len(moves) == maxMoves {
			break
		}
	}
	return moves, next, nil
}

func (rm *replicationMonitor) dropMoves(gone func(*move) bool) {
	rm.mu.Lock()
	defer rm.mu.Unlock()
	rm.moves = slices.DeleteFunc(rm.moves, gone)
}

// startMoves starts the balancer's waiting moves whose datanodes are below their limit of
// concurrent repairs. It runs after dispatch, so that repairs take precedence over moves.
func (rm *replicationMonitor) startMoves(ctx context.Context) {
	rm.dropMoves(func(mv *move) bool {
		switch id := mv.block.Id; {
		case rm.repairs.Busy(id):
			mv.done <- errBlockBusy
		case rm.repairs.Full() || !rm.free(mv.from) || !rm.free(mv.to):
			return false
		default:
			rm.queue.Push(id, placement.Healthy) // dequeue the block; it is examined again when the move ends
			rm.launch(ctx, id, []placement.Node{mv.from, mv.to}, func() error {
				err := rm.runMove(ctx, mv)
				mv.done <- err
				return err
			})
		}
		return true
	})
}

func (m *Manager) runMove(ctx context.Context, mv *move) error {
	if err := m.copy(ctx, mv.block, []placement.Node{mv.from}, mv.to); err != nil {
		return err
	}
	afterCopy := placement.Health{Survivors: mv.holders, Excess: []placement.Node{mv.from}}
	if err := m.trimExcess(ctx, mv.block, m.State.Applied(), afterCopy); err != nil {
		return err
	}
	stayed, err := fsm.Read(m.State, func(v *fsm.View) bool { return v.Block(mv.block.Id).On(mv.from.Number) != nil })
	if stayed {
		return errBlockBusy
	}
	return err
}
