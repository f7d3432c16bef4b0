package rpcserver

import (
	"os/user"
	"sync"
	"time"
)

const (
	groupsLifetime = time.Minute
	maxGroupUsers  = 10_000
)

// groups caches each user's Unix groups on this machine. As in HDFS, permission checks use the
// groups that the namenode's machine reports, not the client's.
type groups struct {
	mu      sync.Mutex
	expires time.Time
	byUser  map[string]func() []string
}

func (g *groups) of(name string) []string {
	g.mu.Lock()
	if now := time.Now(); now.After(g.expires) || len(g.byUser) >= maxGroupUsers {
		g.expires, g.byUser = now.Add(groupsLifetime), map[string]func() []string{}
	}
	lookup := g.byUser[name]
	if lookup == nil {
		lookup = sync.OnceValue(func() []string { return systemGroups(name) })
		g.byUser[name] = lookup
	}
	g.mu.Unlock()
	return lookup()
}

// systemGroups returns the names of a user's Unix groups, or nil if this machine does not know the
// user.
func systemGroups(name string) []string {
	u, err := user.Lookup(name)
	if err != nil {
		return nil
	}
	ids, _ := u.GroupIds()
	var names []string
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			names = append(names, group.Name)
		}
	}
	return names
}
