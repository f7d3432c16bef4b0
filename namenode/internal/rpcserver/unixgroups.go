package rpcserver

import (
	"context"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	groupsLifetime = time.Minute
	maxGroupUsers  = 10_000
)

// unixGroups caches each user's Unix groups on this machine. Permission checks use the Unix groups
// until the cluster has imported them, which it can only do from feature level 2 on.
type unixGroups struct {
	mu      sync.Mutex
	expires time.Time
	byUser  map[string]func() []string
}

func (g *unixGroups) of(name string) []string {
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

// keepImportingGroups imports this machine's Unix groups as soon as the feature level allows it. It
// returns once the cluster has its groups, or when ctx ends.
func (s *Service) keepImportingGroups(ctx context.Context, term fsm.Proposer) {
	pace := backoff.Backoff{Min: 20 * time.Millisecond, Max: 250 * time.Millisecond}
	for !s.cfg.State.GroupsImported() && pace.Wait(ctx) == nil {
		if err := s.importGroups(ctx, term); err != nil && ctx.Err() == nil {
			s.cfg.Log.Warn("cannot import this machine's groups", "error", err)
		}
	}
}

// importIsDue reports whether the feature level lets the cluster import Unix groups, and it has not
// done so yet.
func (s *Service) importIsDue() bool {
	return s.cfg.State.FeatureLevel() >= feature.Level2 && !s.cfg.State.GroupsImported()
}

// importGroups copies this machine's Unix groups into the state, if that is due.
func (s *Service) importGroups(ctx context.Context, term fsm.Proposer) error {
	if !s.importIsDue() {
		return nil
	}
	names, err := fsm.Read(s.cfg.State, (*fsm.View).KnownUsers)
	if err != nil {
		return err
	}
	names = append(names, localAccounts()...)
	var members []*fspb.Membership
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		for _, group := range systemGroups(name) {
			if utf8.ValidString(group + name) {
				members = append(members, &fspb.Membership{Group: group, User: name})
			}
		}
	}
	for done := false; !done; {
		page := members[:min(len(members), fsm.MaxMemberships)]
		members = members[len(page):]
		done = len(members) == 0
		op := &fsmpb.Command_ImportGroups{ImportGroups: &fsmpb.ImportGroups{Members: page, Done: done}}
		if _, err := term.Propose(ctx, &fsmpb.Command{Op: op}); err != nil {
			return err
		}
	}
	return nil
}

// localAccounts returns the names in /etc/passwd. Package os/user can look an account up, but cannot
// list the accounts.
func localAccounts() (names []string) {
	passwd, _ := os.ReadFile("/etc/passwd") // a container may have no such file, and so no accounts
	for line := range strings.Lines(string(passwd)) {
		name, _, _ := strings.Cut(line, ":")
		names = append(names, name)
	}
	return names
}
