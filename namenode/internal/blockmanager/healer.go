package blockmanager

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
)

const (
	maxRepairs     = 256 // under way at once
	maxNodeRepairs = 6   // in which one datanode has a part
	maxSources     = 3   // that one copy tries
	// maxQueued bounds each list of blocks. What does not fit is found again by
	// a scan, once the queue has drained.
	maxQueued = 100_000
	// lookAhead is how many blocks whose nodes are busy are passed over in search
	// of one that can start.
	lookAhead = 64
)

// A healer keeps closed blocks at their number of replicas. It looks at a block
// when that changes, and at all blocks when the set of usable datanodes does;
// so it can drop a block for which nothing can be done yet.
type healer struct {
	*Steward
	chores  *chores
	stopped chan struct{}
	// The copies under way, and those made since it was last idle.
	copying, copied atomic.Int64

	mu         sync.Mutex
	noticed    []uint64
	scanWanted bool
	moves      []*move // that wait to start

	// The rest belongs to run.
	queue      *placement.Queue
	parts      map[uint64][]placement.Node // by block, the nodes of its repair
	load       map[uint64]int              // by datanode, its repairs
	racks      bool                        // the cluster has several
	scanning   bool
	scanned    uint64 // the last block that the scan has seen
	overflowed bool
}

func newHealer(s *Steward) *healer {
	return &healer{
		Steward: s, queue: placement.NewQueue(maxQueued), chores: newChores(maxRepairs),
		parts: map[uint64][]placement.Node{}, load: map[uint64]int{}, stopped: make(chan struct{}),
	}
}

func (h *healer) notice(blocks []uint64) {
	if len(blocks) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.noticed) < maxQueued {
		h.noticed = append(h.noticed, blocks...)
	} else {
		h.scanWanted = true
	}
	h.chores.due.raise()
}

func (h *healer) rescan() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.scanWanted = true
	h.chores.rouse.raise()
}

func (h *healer) run(ctx context.Context) {
	defer close(h.stopped)
	defer h.chores.workers.Wait()
	for {
		ended, freed := h.chores.await(ctx)
		for _, block := range ended {
			for _, n := range h.parts[block] {
				h.load[n.Number]--
			}
			delete(h.parts, block)
		}
		// The view is taken afterwards, so that it holds what was noticed.
		changed := append(h.takeNews(), freed...)
		err := h.State.View(func(v *fsm.View) error {
			cluster := h.Cluster(v)
			h.racks = !placement.OneRack(cluster)
			for _, block := range changed {
				h.enqueue(block, h.assess(v, cluster, v.Block(block)))
			}
			if h.scanning {
				h.scan(v, cluster)
			}
			h.dispatch(ctx, v, cluster)
			h.startMoves(ctx)
			if len(h.parts)+h.queue.Len() == 0 && !h.scanning && !h.overflowed {
				h.copied.Store(0)
			}
			return ctx.Err()
		})
		if err != nil {
			return // the term is over, or the namenode is stopping
		}
	}
}

// takeNews returns the blocks that were noticed, and starts a scan if one is due.
func (h *healer) takeNews() []uint64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.scanning && (h.scanWanted || h.overflowed && h.queue.Len() == 0) {
		h.scanning, h.scanned, h.scanWanted, h.overflowed = true, 0, false, false
	}
	noticed := h.noticed
	h.noticed = nil
	return noticed
}

// A task is what can be done for a block now: to copy it to one of the targets,
// or else to review its waste.
type task struct {
	placement.Health
	block   *fsmpb.Block
	targets []placement.Node
}

// assess returns nil if nothing needs doing for b, or nothing can be done.
func (h *healer) assess(v *fsm.View, cluster placement.Cluster, b *fsmpb.Block) *task {
	t := task{Health: cluster.Examine(b), block: b}
	if len(t.Sources) > 0 && (t.Missing > 0 || t.Huddled && h.racks) {
		t.targets = placement.Filter(cluster, func(n placement.Node) bool {
			return (t.Missing > 0 || n.Info.Rack != t.Counted[0].Info.Rack) && n.Takes(b.Length) && v.CanReceive(b, n.Number)
		})
	}
	// Without a survivor nothing is trimmed, but a stray may turn out to match.
	if len(t.targets) == 0 && (len(t.Waste) == 0 || len(t.Survivors)+len(strays(b, t.Waste)) == 0) {
		return nil
	}
	return &t
}

func (h *healer) enqueue(block uint64, t *task) {
	switch {
	case h.chores.held(block):
	case t == nil:
		h.chores.forget(block)
	case !h.queue.Push(block, min(t.Urgency(), placement.Untidy)):
		h.overflowed = true
	}
}

// scan looks at the next page of blocks.
func (h *healer) scan(v *fsm.View, cluster placement.Cluster) {
	var page []*fsmpb.Block
	page, h.scanning = v.Blocks(h.scanned)
	for _, b := range page {
		h.enqueue(b.Id, h.assess(v, cluster, b))
		h.scanned = b.Id
	}
	h.chores.due.raise()
}

// dispatch starts the most urgent repairs whose nodes are free.
func (h *healer) dispatch(ctx context.Context, v *fsm.View, cluster placement.Cluster) {
	var waiting []*task
	for !h.chores.full() && len(waiting) < lookAhead {
		block, ok := h.queue.Pop()
		if !ok {
			break
		}
		if t := h.assess(v, cluster, v.Block(block)); t == nil {
			h.chores.forget(block)
		} else if !h.start(ctx, t, v.Applied()) {
			waiting = append(waiting, t)
		}
	}
	for _, t := range waiting {
		h.enqueue(t.block.Id, t)
	}
	if h.overflowed && h.queue.Len() == 0 {
		h.chores.due.raise()
	}
}

func (h *healer) free(n placement.Node) bool { return h.load[n.Number] < maxNodeRepairs }

// start reports false if the task has to wait for a busy node.
func (h *healer) start(ctx context.Context, t *task, asOf uint64) bool {
	if len(t.targets) == 0 {
		nodes := slices.Concat(t.Survivors, t.Waste)
		if len(placement.Filter(nodes, h.free)) < len(nodes) {
			return false
		}
		h.launch(ctx, t.block.Id, nodes, func() error { return h.review(ctx, t.block, asOf, t.Health) })
		return true
	}
	sources := placement.Filter(t.Sources, h.free)
	targets := placement.Filter(placement.Spreading(t.targets, t.Counted), h.free)
	if len(sources) == 0 || len(targets) == 0 {
		return false
	}
	// The others stand by in case that one fails, and are not held for it.
	from := sources[rand.IntN(len(sources))]
	sources = append([]placement.Node{from}, placement.Filter(t.Sources, func(n placement.Node) bool { return n != from })...)
	to := h.Place(targets, t.Counted, 1, "")[0]
	h.launch(ctx, t.block.Id, []placement.Node{from, to}, func() error {
		h.copying.Add(1)
		defer h.copying.Add(-1)
		err := h.copy(ctx, t.block, sources, to)
		if err == nil {
			h.copied.Add(1)
		}
		return err
	})
	return true
}

func (h *healer) launch(ctx context.Context, block uint64, nodes []placement.Node, work func() error) {
	h.parts[block] = nodes
	for _, n := range nodes {
		h.load[n.Number]++
	}
	h.chores.start(block, func() error {
		err := work()
		h.warn(ctx, "cannot repair a block yet", err, slog.Uint64("block", block))
		return err
	})
}
