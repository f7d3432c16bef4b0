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

// groups caches the groups that users have on this machine, which, as in HDFS,
// are the ones that count.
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

// systemGroups gives a user whom the machine does not know no groups.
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
