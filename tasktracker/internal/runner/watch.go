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
	"github.com/tusk/tusk/internal/mapred/jobconf"
)

const watchEvery = 250 * time.Millisecond

// Watch polls the running attempts until ctx ends, and kills any that hangs or exceeds its memory budget.
func (r *Runner) Watch(ctx context.Context) {
	for backoff.Sleep(ctx, watchEvery) == nil {
		r.mu.Lock()
		running := slices.Collect(maps.Values(r.running))
		r.mu.Unlock()
		table := sync.OnceValue(proc.Processes)
		for _, p := range running {
			var family []proc.Process // empty while the attempt's files are still being fetched
			if leader := int(p.leader.Load()); leader != 0 {
				family = table().Family(leader)
				if !p.spec.GetUnconfined() { // the sandbox's launcher is no part of the task
					family = slices.DeleteFunc(family, func(member proc.Process) bool { return member.ID == leader })
				}
			}
			p.inspect(family)
		}
	}
}

func (p *process) inspect(family []proc.Process) {
	budget := p.memoryMiB()
	if used, exceeds := proc.ExceedsMemory(family, int64(budget)<<20); exceeds {
		key := jobconf.MemoryKey(p.id.Kind)
		usedMiB := (used + 1<<20 - 1) >> 20 // rounded up, so that it never reads as equal to the budget
		p.kill(fmt.Errorf("used %d MiB of memory, and its budget is %d; raise %s, or use less", usedMiB, budget, key))
	}
	// The timeout is counted in polls, not by the clock, so that a pause of the tasktracker or of the whole machine
	// does not time out the task.
	if limit := p.settings.Timeout; limit > 0 && time.Duration(p.idlePolls.Add(1)-1)*watchEvery >= limit {
		const format = "timed out: it made no progress for %s; have it report some, or raise mapreduce.task.timeout"
		p.kill(fmt.Errorf(format, limit))
	}
}
