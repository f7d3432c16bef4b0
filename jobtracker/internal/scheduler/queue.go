package scheduler

import "slices"

// A queue holds tasks that are waiting for an attempt. A task can be in several queues. When it is launched from
// one, it is removed from the others lazily, as it reaches their front.
type queue []*task

func (q *queue) push(t *task) { *q = append(*q, t) }

// find returns the first queued task that ok accepts, or nil. q may be nil.
func (q *queue) find(ok func(*task) bool) *task {
	if q == nil {
		return nil
	}
	for len(*q) > 0 && !(*q)[0].queued {
		*q = (*q)[1:]
	}
	if i := slices.IndexFunc(*q, func(t *task) bool { return t.queued && ok(t) }); i >= 0 {
		return (*q)[i]
	}
	return nil
}

func anyTask(*task) bool { return true }

// first returns the next task of p to be launched, taking urgent tasks first, or nil if none is queued.
func (p *phase) first() *task {
	if p.queued == 0 {
		return nil
	}
	if t := p.urgent.find(anyTask); t != nil {
		return t
	}
	return p.queue.find(anyTask)
}

func enqueue(queues map[string]*queue, key string, t *task) {
	if queues[key] == nil {
		queues[key] = &queue{}
	}
	queues[key].push(t)
}
