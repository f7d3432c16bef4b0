package rpcserver

import (
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/proto/fspb"
)

// candidates lists the jobtrackers that have recently asked for the lease, which is how the leader
// knows the standbys.
type candidates struct {
	mu    sync.Mutex
	heard []candidate
}

type candidate struct {
	*fspb.Jobtracker
	until time.Time
}

// add lists jobtracker j as a candidate for the lease until the given time, and drops the expired entries.
func (c *candidates) add(j *fspb.Jobtracker, until time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.heard = slices.DeleteFunc(c.heard, func(old candidate) bool { return old.Name == j.Name || now.After(old.until) })
	c.heard = append(c.heard, candidate{j, until})
}

// except returns the listed jobtrackers other than the one with the given name.
func (c *candidates) except(name string) (others []*fspb.Jobtracker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range c.heard {
		if j.Name != name && time.Now().Before(j.until) {
			others = append(others, j.Jobtracker)
		}
	}
	return others
}
