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

// maxMoves in one call leave each node room for repairs.
const maxMoves = maxNodeRepairs - 2

var errBlockBusy = errcode.Fenced.Errorf("it changed, or needed repair, meanwhile")

// A move is a copy and then a trim. It is one of the healer's chores, since the
// healer would otherwise take either replica for waste.
type move struct {
	block    *fsmpb.Block
	from, to placement.Node
	holders  []placement.Node // afterwards
	done     chan error
}

// MoveBlocks is the call of that name in fspb.AdminService.
func (s *Steward) MoveBlocks(ctx context.Context, req *fspb.MoveBlocksRequest) (*fspb.MoveBlocksResponse, error) {
	var resp fspb.MoveBlocksResponse
	var moves []*move
	err := s.State.View(func(v *fsm.View) (err error) {
		moves, resp.Next, err = s.chooseMoves(v, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	h := s.healer
	h.mu.Lock()
	h.moves = append(h.moves, moves...)
	h.mu.Unlock()
	h.chores.due.raise()
	defer h.dropMoves(func(m *move) bool { return slices.Contains(moves, m) })

	for _, m := range moves {
		select {
		case err := <-m.done:
			if err != nil {
				resp.Failure = err.Error()
				continue
			}
			resp.Bytes += m.block.Length
		case <-h.stopped:
			return nil, errcode.Unavailable.Errorf("the namenode stopped leading while it moved blocks")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return &resp, nil
}

func (s *Steward) chooseMoves(v *fsm.View, req *fspb.MoveBlocksRequest) (moves []*move, next uint64, err error) {
	cluster := s.Cluster(v)
	from, to := cluster.Node(v.Datanode(req.From).GetNumber()), cluster.Node(v.Datanode(req.To).GetNumber())
	if !from.Live() || !to.Live() {
		return nil, 0, errcode.NoDatanodes.Errorf("one of the two datanodes is not live")
	}
	var size int64
	for _, next = range v.Holdings(from.Number, req.After) {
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

func (h *healer) dropMoves(gone func(*move) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.moves = slices.DeleteFunc(h.moves, gone)
}

// startMoves follows dispatch, and so gives moves only what repairs have left.
func (h *healer) startMoves(ctx context.Context) {
	h.dropMoves(func(m *move) bool {
		switch id := m.block.Id; {
		case h.chores.held(id):
			m.done <- errBlockBusy
		case h.chores.full() || !h.free(m.from) || !h.free(m.to):
			return false
		default:
			h.queue.Push(id, placement.Healthy) // it is looked at again when the chore ends
			h.launch(ctx, id, []placement.Node{m.from, m.to}, func() error {
				err := h.carry(ctx, m)
				m.done <- err
				return err
			})
		}
		return true
	})
}

func (s *Steward) carry(ctx context.Context, m *move) error {
	if err := s.copy(ctx, m.block, []placement.Node{m.from}, m.to); err != nil {
		return err
	}
	if err := s.review(ctx, m.block, s.State.Applied(), placement.Health{Survivors: m.holders, Waste: []placement.Node{m.from}}); err != nil {
		return err
	}
	stayed, err := fsm.Read(s.State, func(v *fsm.View) bool { return v.Block(m.block.Id).On(m.from.Number) != nil })
	if stayed {
		return errBlockBusy
	}
	return err
}
