package scheduler

import "slices"

// A queue holds tasks that want an attempt. One that gets it through another
// queue stays in this one until it reaches the front.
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

// first returns the task of p that has waited longest or most needs a slot, or nil.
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
