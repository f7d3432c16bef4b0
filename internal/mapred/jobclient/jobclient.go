// Package jobclient makes calls on whichever jobtracker is active.
//
// A call rides through a restart or a fail-over, whether the old jobtracker died
// or only froze, and gives up in bounded time if no other takes its place.
package jobclient

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// How long to do without a jobtracker: longer than a fail-over takes, and
	// when following a job, long enough for an operator to restart one.
	askPatience = 8 * time.Second
	runPatience = 2 * time.Minute
	// lookEvery is how often a long call checks that its jobtracker is still active.
	lookEvery = 500 * time.Millisecond
)

// BeatsPerDeath is how many heartbeats a tasktracker and its jobtracker each send
// in the length of silence that would part them.
const BeatsPerDeath = 6

// A Client makes calls as one user. It is safe for concurrent use.
type Client struct {
	user        string
	namenodes   *failover.Conn
	directory   fspb.JobStoreServiceClient
	jobtrackers *rpc.Pool
}

// Dial returns a Client, which connects on first use.
func Dial(namenodes []string, secret auth.Secret, user string) (*Client, error) {
	conn, err := failover.Dial(namenodes, secret)
	if err != nil {
		return nil, err
	}
	return &Client{user: user, namenodes: conn, directory: fspb.NewJobStoreServiceClient(conn), jobtrackers: rpc.NewPool(secret)}, nil
}

// Close ends all calls.
func (c *Client) Close() error { return errors.Join(c.jobtrackers.Close(), c.namenodes.Close()) }

// A try is one attempt at a call. By calling heard, it renews the patience.
type try func(ctx context.Context, jobs jobpb.JobServiceClient, heard func()) error

// call runs f against the active jobtracker, and again whenever that cannot be
// reached, until patience runs out.
func (c *Client) call(ctx context.Context, patience time.Duration, f try) error {
	ctx = rpc.WithUser(ctx, c.user)
	pace := backoff.Backoff{Min: 5 * time.Millisecond, Max: 200 * time.Millisecond}
	var giveUp time.Time // zero until a try has failed
	for {
		var absent error
		switch found, err := c.directory.FindJobtracker(ctx, &fspb.FindJobtrackerRequest{}); {
		case errors.Is(err, errcode.NotFound):
			absent = errcode.Unavailable.Errorf(`the cluster has no jobtracker; start one with "tusk jobtracker"`)
		case err != nil:
			return err
		default:
			err := c.tryOn(ctx, found, f, func() { giveUp = time.Time{} })
			if !errors.Is(err, errcode.Unavailable) && !errors.Is(err, errcode.NotLeader) {
				return err
			}
			absent = errcode.Unavailable.Errorf(`the jobtracker at %s does not answer; start it ("tusk up" on a local cluster)`, found.GetJobtracker().GetAddr())
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(patience)
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
		if time.Now().After(giveUp) {
			return absent
		}
	}
}

func (c *Client) tryOn(ctx context.Context, found *fspb.FindJobtrackerResponse, f try, heard func()) error {
	conn, err := c.jobtrackers.Get(found.GetJobtracker().GetAddr())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		AwaitSuccessor(ctx, c.directory, found.GetEpoch())
		cancel()
	})
	return f(ctx, jobpb.NewJobServiceClient(conn), heard)
}

// AwaitSuccessor returns when ctx ends, or the jobtracker of an epoch has been
// replaced. One that is frozen breaks no connection, so only the namenodes can tell.
func AwaitSuccessor(ctx context.Context, directory fspb.JobStoreServiceClient, epoch uint64) {
	for backoff.Sleep(ctx, lookEvery) == nil {
		if now, _ := directory.FindJobtracker(ctx, &fspb.FindJobtrackerRequest{}); now.GetEpoch() > epoch {
			return
		}
	}
}
