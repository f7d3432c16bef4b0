package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/proc"
	"github.com/tusk/tusk/internal/mapred/jobid"
)

const watchEvery = 250 * time.Millisecond

// Watch ends the attempts that hang or pass their memory budget, until ctx ends.
func (r *Runner) Watch(ctx context.Context) {
	for backoff.Sleep(ctx, watchEvery) == nil {
		r.mu.Lock()
		running := slices.Collect(maps.Values(r.running))
		r.mu.Unlock()
		table := sync.OnceValue(proc.Processes)
		for _, p := range running {
			var family []proc.Process // none while its files are being fetched
			if leader := int(p.leader.Load()); leader != 0 {
				family = table().Family(leader)
			}
			p.inspect(family)
		}
	}
}

func (p *process) inspect(family []proc.Process) {
	budget := p.memoryMiB()
	if used, exceeds := proc.ExceedsMemory(family, int64(budget)<<20); exceeds {
		key := map[jobid.Kind]string{jobid.Map: "mapreduce.map.memory.mb", jobid.Reduce: "mapreduce.reduce.memory.mb"}[p.id.Kind]
		usedMiB := (used + 1<<20 - 1) >> 20 // rounded up, so that it never reads as equal to the budget
		p.kill(fmt.Errorf("used %d MiB of memory, and its budget is %d; raise %s, or use less", usedMiB, budget, key))
	}
	// Silence is counted in looks, not by the clock, so that a pause of this
	// process or of the machine is not held against the task.
	if limit := p.settings.Timeout; limit > 0 && time.Duration(p.quietLooks.Add(1)-1)*watchEvery >= limit {
		p.kill(fmt.Errorf("timed out: it made no progress for %s; have it report some, or raise mapreduce.task.timeout", limit))
	}
}
