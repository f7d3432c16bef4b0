// Package revocation keeps what a datanode has learnt by heartbeat about the validity of block tokens:
// the recent revocations of users' credentials, the cluster's last restore, and the leader's clock.
//
// Nothing is stored on disk. Until a leader has sent all its revocations, the List says that it is not
// complete, and the datanode must ask the leader about each user's token.
package revocation

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

// memory is how long a List keeps a revocation. Every token that the revocation covers has expired long
// before, even if the namenodes' clocks differ, and only the leader can accept an expired token.
const memory = 12 * auth.TokenLifetime

// A List holds the recent revocations of users' credentials, against which a datanode checks block tokens. It is safe
// for concurrent use. The zero value is an empty List, for which Complete reports false.
type List struct {
	mu       sync.Mutex
	complete bool
	restored uint64                      // the Raft log index at which the cluster was last restored
	revoked  map[string]*fspb.Revocation // each user's latest revocation, by user name
	skew     time.Duration               // how far the leader's clock is ahead of this machine's
	watchers map[*watcher]bool
}

// A watcher is a block transfer in flight, which is cancelled with end if its block token is revoked.
type watcher struct {
	claims *fspb.BlockClaims
	end    context.CancelCauseFunc
}

// Update records the revocations in any namenode's response to a heartbeat, and cancels the block transfers whose
// tokens they revoke.
func (l *List) Update(resp *fspb.HeartbeatResponse) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if resp.Leader && resp.NowMs != 0 {
		l.skew = time.Until(time.UnixMilli(resp.NowMs))
	}
	l.complete = l.complete || resp.Leader && !resp.MoreRevocations
	if len(resp.Revocations) == 0 && resp.Era <= l.restored {
		return
	}
	l.restored = max(l.restored, resp.Era)
	if l.revoked == nil {
		l.revoked = map[string]*fspb.Revocation{}
	}
	// Old revocations are dropped by their age relative to the newest in the response, so that this machine's clock plays
	// no part.
	var newest int64
	for _, r := range resp.Revocations {
		if newest = r.RevokedMs; r.Index > l.revoked[r.User].GetIndex() {
			l.revoked[r.User] = r
		}
	}
	for w := range l.watchers {
		if err := l.check(w.claims); err != nil {
			w.end(err)
		}
	}
	maps.DeleteFunc(l.revoked, func(_ string, r *fspb.Revocation) bool {
		return newest-r.RevokedMs > memory.Milliseconds()
	})
}

func (l *List) check(c *fspb.BlockClaims) error {
	return auth.CheckRevocation(c, l.restored, l.revoked[c.Holder.GetName()].GetIndex())
}

// Complete reports whether a leader has sent all its revocations since this datanode started.
func (l *List) Complete() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.complete
}

// Now returns the time by the leading namenode's clock, which decides when block tokens expire.
func (l *List) Now() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Now().Add(l.skew)
}

// Watch fails if the block token with the claims c has been revoked. Otherwise it arranges for end to be called if the
// token is revoked before stop is called. end must not block.
func (l *List) Watch(c *fspb.BlockClaims, end context.CancelCauseFunc) (stop func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.check(c); err != nil {
		return nil, err
	}
	if l.watchers == nil {
		l.watchers = map[*watcher]bool{}
	}
	w := &watcher{c, end}
	l.watchers[w] = true
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watchers, w)
	}, nil
}
