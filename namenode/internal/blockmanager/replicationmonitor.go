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
	"github.com/tusk/tusk/namenode/internal/workqueue"
)

const (
	maxRepairs     = 256 // the most copies and deletions of replicas in progress at once
	maxNodeRepairs = 6   // the most of those repairs that may involve one datanode
	maxSources     = 3   // the most source datanodes that one copy tries
	// maxQueued bounds each of the monitor's lists of blocks that await work. Blocks that do not
	// fit are found again by a full scan, once the queue has drained.
	maxQueued = 100_000
	// lookAhead is how many queued blocks dispatch may pass over, because their datanodes are busy,
	// in search of a repair that can start.
	lookAhead = 64
)

// A replicationMonitor keeps closed blocks at their target number of replicas, by copying
// under-replicated blocks and trimming excess replicas. It examines a block whenever the block
// changes, and scans all blocks whenever the set of usable datanodes changes. It therefore need not
// remember a block for which nothing can be done yet.
type replicationMonitor struct {
	*Manager
	repairs *workqueue.Queue
	stopped chan struct{}
	// The number of copies in progress, and the number completed since the monitor was last idle.
	copying, copied atomic.Int64

	mu         sync.Mutex
	changed    []uint64
	scanWanted bool
	moves      []*move // the balancer's moves that have yet to start

	// The remaining fields belong to the run goroutine.
	queue      *placement.Queue
	involved   map[uint64][]placement.Node // by block, the datanodes involved in its repair
	load       map[uint64]int              // by datanode, the number of repairs that involve it
	multiRack  bool                        // the cluster has more than one rack
	scanning   bool
	scanned    uint64 // the ID of the last block that the full scan has examined
	overflowed bool
}

func newReplicationMonitor(m *Manager) *replicationMonitor {
	return &replicationMonitor{
		Manager: m, queue: placement.NewQueue(maxQueued), repairs: workqueue.New(maxRepairs),
		involved: map[uint64][]placement.Node{}, load: map[uint64]int{}, stopped: make(chan struct{}),
	}
}

func (rm *replicationMonitor) notice(blocks []uint64) {
	if len(blocks) == 0 {
		return
	}
	rm.mu.Lock()
	defer rm.mu.Unlock()
	if len(rm.changed) < maxQueued {
		rm.changed = append(rm.changed, blocks...)
	} else {
		rm.scanWanted = true
	}
	rm.repairs.Due.Raise()
}

func (rm *replicationMonitor) rescan() {
	rm.mu.Lock()
	defer rm.mu.Unlock()
	rm.scanWanted = true
	rm.repairs.RetryAll.Raise()
}

func (rm *replicationMonitor) run(ctx context.Context) {
	defer close(rm.stopped)
	defer rm.repairs.Wait()
	for {
		ended, freed := rm.repairs.Await(ctx)
		for _, block := range ended {
			for _, n := range rm.involved[block] {
				rm.load[n.Number]--
			}
			delete(rm.involved, block)
		}
		// Collect the changed blocks before taking the view, so that the view includes their changes.
		changed := append(rm.takeChanged(), freed...)
		err := rm.State.View(func(v *fsm.View) error {
			cluster := rm.Cluster(v)
			rm.multiRack = !placement.OneRack(cluster)
			for _, block := range changed {
				rm.enqueue(block, rm.assess(v, cluster, v.Block(block)))
			}
			if rm.scanning {
				rm.scan(v, cluster)
			}
			rm.dispatch(ctx, v, cluster)
			rm.startMoves(ctx)
			if len(rm.involved)+rm.queue.Len() == 0 && !rm.scanning && !rm.overflowed {
				rm.copied.Store(0)
			}
			return ctx.Err()
		})
		if err != nil {
			return // the term is over, or the namenode is stopping
		}
	}
}

// takeChanged returns the blocks that have changed since the last call, and starts a full scan if
// one is due.
func (rm *replicationMonitor) takeChanged() []uint64 {
	rm.mu.Lock()
	defer rm.mu.Unlock()
	if !rm.scanning && (rm.scanWanted || rm.overflowed && rm.queue.Len() == 0) {
		rm.scanning, rm.scanned, rm.scanWanted, rm.overflowed = true, 0, false, false
	}
	changed := rm.changed
	rm.changed = nil
	return changed
}

// A task is the repair that a block can be given now: a copy to one of targets or, if there are no
// targets, the trimming of its excess replicas.
type task struct {
	placement.Health
	block   *fsmpb.Block
	targets []placement.Node
}

// assess returns the repair that b needs: a copy, or the deletion of excess replicas. It returns
// nil if b needs none, or none is possible now.
func (rm *replicationMonitor) assess(v *fsm.View, cluster placement.Cluster, b *fsmpb.Block) *task {
	t := task{Health: cluster.Examine(b), block: b}
	if len(t.Sources) > 0 && (t.Missing > 0 || t.SingleRack && rm.multiRack) {
		t.targets = placement.Filter(cluster, func(n placement.Node) bool {
			return (t.Missing > 0 || n.Info.Rack != t.Counted[0].Info.Rack) && n.CanStore(b.Length) && v.CanReceive(b, n.Number)
		})
	}
	// No replica is deleted unless a live datanode keeps a valid one (a survivor). Even without a
	// survivor, stale replicas are worth checking, because one may turn out to match the block.
	if len(t.targets) == 0 && (len(t.Excess) == 0 || len(t.Survivors)+len(staleAmong(b, t.Excess)) == 0) {
		return nil
	}
	return &t
}

func (rm *replicationMonitor) enqueue(block uint64, t *task) {
	switch {
	case rm.repairs.Busy(block):
	case t == nil:
		rm.repairs.Forget(block)
	case !rm.queue.Push(block, min(t.Priority(), placement.HasExcess)):
		rm.overflowed = true
	}
}

// scan continues the full scan of all blocks by one page, and queues the blocks that need repair.
func (rm *replicationMonitor) scan(v *fsm.View, cluster placement.Cluster) {
	var page []*fsmpb.Block
	page, rm.scanning = v.Blocks(rm.scanned)
	for _, b := range page {
		rm.enqueue(b.Id, rm.assess(v, cluster, b))
		rm.scanned = b.Id
	}
	rm.repairs.Due.Raise()
}

// dispatch starts the most urgent queued repairs whose datanodes are below their limit of
// concurrent repairs.
func (rm *replicationMonitor) dispatch(ctx context.Context, v *fsm.View, cluster placement.Cluster) {
	var waiting []*task
	for !rm.repairs.Full() && len(waiting) < lookAhead {
		block, ok := rm.queue.Pop()
		if !ok {
			break
		}
		if t := rm.assess(v, cluster, v.Block(block)); t == nil {
			rm.repairs.Forget(block)
		} else if !rm.start(ctx, t, v.Applied()) {
			waiting = append(waiting, t)
		}
	}
	for _, t := range waiting {
		rm.enqueue(t.block.Id, t)
	}
	if rm.overflowed && rm.queue.Len() == 0 {
		rm.repairs.Due.Raise()
	}
}

func (rm *replicationMonitor) free(n placement.Node) bool { return rm.load[n.Number] < maxNodeRepairs }

// start begins a repair. It returns false if the repair has to wait for a busy datanode.
func (rm *replicationMonitor) start(ctx context.Context, t *task, asOf uint64) bool {
	if len(t.targets) == 0 {
		nodes := slices.Concat(t.Survivors, t.Excess)
		if len(placement.Filter(nodes, rm.free)) < len(nodes) {
			return false
		}
		rm.launch(ctx, t.block.Id, nodes, func() error { return rm.trimExcess(ctx, t.block, asOf, t.Health) })
		return true
	}
	sources := placement.Filter(t.Sources, rm.free)
	targets := placement.Filter(placement.PreferSecondRack(t.targets, t.Counted), rm.free)
	if len(sources) == 0 || len(targets) == 0 {
		return false
	}
	// Copy from a random source. The other sources are fallbacks in case that one fails, so the
	// copy does not count towards their limit of concurrent repairs.
	from := sources[rand.IntN(len(sources))]
	fallbacks := placement.Filter(t.Sources, func(n placement.Node) bool { return n != from })
	sources = append([]placement.Node{from}, fallbacks...)
	to := rm.Place(targets, t.Counted, 1, "")[0]
	rm.launch(ctx, t.block.Id, []placement.Node{from, to}, func() error {
		rm.copying.Add(1)
		defer rm.copying.Add(-1)
		err := rm.copy(ctx, t.block, sources, to)
		if err == nil {
			rm.copied.Add(1)
		}
		return err
	})
	return true
}

func (rm *replicationMonitor) launch(ctx context.Context, block uint64, nodes []placement.Node, work func() error) {
	rm.involved[block] = nodes
	for _, n := range nodes {
		rm.load[n.Number]++
	}
	rm.repairs.Start(block, func() error {
		err := work()
		rm.failureLog.Warn(ctx, "cannot repair a block yet", err, slog.Uint64("block", block))
		return err
	})
}
