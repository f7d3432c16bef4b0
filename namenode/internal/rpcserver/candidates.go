package rpcserver

import (
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/proto/fspb"
)

// candidates are the jobtrackers that have lately asked for the lease.
type candidates struct {
	mu    sync.Mutex
	heard []candidate
}

type candidate struct {
	*fspb.Jobtracker
	until time.Time
}

// hear lists j for a while.
func (c *candidates) hear(j *fspb.Jobtracker, until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = slices.DeleteFunc(c.heard, func(old candidate) bool { return old.Name == j.Name || time.Now().After(old.until) })
	c.heard = append(c.heard, candidate{j, until})
}

// besides returns all but the one of a name.
func (c *candidates) besides(name string) (others []*fspb.Jobtracker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.heard {
		if j.Name != name && time.Now().Before(j.until) {
			others = append(others, j.Jobtracker)
		}
	}
	return others
}
