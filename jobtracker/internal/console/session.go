package console

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	sessionLifetime = 12 * time.Hour
	// sessionCheckTimeout is how long the namenodes have to say whether a session is valid, and sessionPoll is how
	// often they are asked again during a download.
	sessionCheckTimeout = time.Second
	sessionPoll         = 2 * time.Second
	// maxConfirmed bounds the sign-in sessions that the console caches as valid, for use while no namenode answers.
	maxConfirmed = 10_000
)

// A session is one browser's sign-in. The namenodes store it as a delegation token, so it outlives a fail-over of the
// jobtracker, and ends with a sign-out, a revocation or a restore.
type session struct {
	user    string
	token   uint64 // the delegation token's ID
	expires int64  // in seconds since the Unix epoch
}

// sessions opens, checks and closes sessions. It is safe for concurrent use.
type sessions struct {
	tokens fspb.TokenServiceClient
	users  fspb.UserServiceClient

	mu sync.Mutex
	// confirmed holds the sessions that were valid when the namenodes were last asked. These go on working while no
	// namenode answers, which is when an operator most needs the console.
	confirmed map[session]struct{}
}

func newSessions(namenodes grpc.ClientConnInterface) *sessions {
	return &sessions{
		tokens:    fspb.NewTokenServiceClient(namenodes),
		users:     fspb.NewUserServiceClient(namenodes),
		confirmed: map[session]struct{}{},
	}
}

// open starts a session for user. It fails if the user's credential has been revoked.
func (ss *sessions) open(ctx context.Context, user auth.User) (session, error) {
	ctx, cancel := context.WithTimeoutCause(rpc.WithUser(ctx, user.Name), pageTimeout, errSlow)
	defer cancel()
	req := &fspb.IssueTokenRequest{LifetimeMs: sessionLifetime.Milliseconds(), Serial: user.Serial}
	resp, err := ss.tokens.IssueToken(ctx, req)
	return session{user.Name, resp.GetToken().GetId(), time.Now().Add(sessionLifetime).Unix()}, err
}

// close ends a session, so that no copy of its cookie works any longer.
func (ss *sessions) close(ctx context.Context, s session) error {
	ctx, cancel := context.WithTimeoutCause(rpc.WithUser(ctx, s.user), pageTimeout, errSlow)
	defer cancel()
	_, err := ss.tokens.CancelToken(ctx, &fspb.CancelTokenRequest{Owner: s.user, Id: s.token})
	if err != nil && !errors.Is(err, errcode.Unauthenticated) { // Unauthenticated: the session had ended already
		return err
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.confirmed, s)
	return nil
}

// check fails with Unauthenticated if a session has ended, and with another error if that cannot be known.
func (ss *sessions) check(ctx context.Context, s session) error {
	ctx, cancel := context.WithTimeout(rpc.WithUser(ctx, s.user), sessionCheckTimeout)
	defer cancel()
	_, err := ss.users.CheckUser(ctx, &fspb.CheckUserRequest{Name: s.user, Token: s.token})
	return ss.record(s, err)
}

// record remembers the namenodes' answer about a session, and returns that answer. If the namenodes gave none, record
// returns nil only for a session that they have confirmed before.
func (ss *sessions) record(s session, answer error) error {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	_, known := ss.confirmed[s]
	switch {
	case errors.Is(answer, errcode.Unauthenticated):
		delete(ss.confirmed, s)
		return answer
	case known:
	case answer != nil:
		return errcode.Unavailable.Errorf("no namenode answers, so your session cannot be checked; try again later")
	default:
		now := time.Now().Unix()
		maps.DeleteFunc(ss.confirmed, func(old session, _ struct{}) bool { return old.expires <= now })
		if len(ss.confirmed) < maxConfirmed {
			ss.confirmed[s] = struct{}{}
		}
	}
	return nil
}

// awaitEnd returns once a session has ended, or ctx has.
func (ss *sessions) awaitEnd(ctx context.Context, s session) {
	for backoff.Sleep(ctx, sessionPoll) == nil {
		if errors.Is(ss.check(ctx, s), errcode.Unauthenticated) {
			return
		}
	}
}
