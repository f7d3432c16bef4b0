// Package failover routes gRPC calls to whichever namenode leads.
//
// All tries of a call carry one request ID, so a call that is retried across a
// fail-over takes effect once. A call ends in bounded time.
package failover

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// dialPatience is how long to try a cluster that has never answered, and
	// leaderPatience how long to wait for one that has to elect or restart.
	dialPatience   = 3 * time.Second
	leaderPatience = 30 * time.Second
	// callTimeout ends a call that a namenode accepted but never finishes. It
	// is well inside the time for which namenodes remember a request ID.
	callTimeout = 5 * time.Minute
	// suspectAfter is how long a call may take before the other namenodes are
	// asked whether one of them leads now, and how often they are asked again.
	suspectAfter = 250 * time.Millisecond
)

// A Conn is a grpc.ClientConnInterface for unary calls to the leader. It is
// safe for concurrent use.
type Conn struct {
	// RetryTimeout is how long a call waits for a leader. It may be changed before
	// the first call.
	RetryTimeout time.Duration

	pool     *rpc.Pool
	idPrefix string
	lastID   atomic.Uint64
	answered atomic.Bool // some namenode has been reached

	searches singleflight.Group // by the namenode that is slow
	open     context.Context    // which they end with
	close    context.CancelFunc

	mu      sync.Mutex
	addrs   []string
	current int // index in addrs of the best guess at the leader
}

// Dial returns a Conn to the cluster that has a namenode at one of addrs. It
// connects on first use.
func Dial(addrs []string, secret auth.Secret) (*Conn, error) {
	if len(addrs) == 0 {
		return nil, errcode.Invalid.Errorf("no namenode address was given")
	}
	c := &Conn{RetryTimeout: leaderPatience, pool: rpc.NewPool(secret), idPrefix: rand.Text(), addrs: slices.Clone(addrs)}
	c.open, c.close = context.WithCancel(context.Background())
	for _, addr := range addrs {
		if _, err := c.pool.Get(addr); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Close ends all calls.
func (c *Conn) Close() error {
	c.close()
	return c.pool.Close()
}

// NewStream is not supported: a stream cannot follow the leader.
func (c *Conn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.ErrUnsupported
}

// Invoke makes one call on the leader. After an Unavailable error, or the end
// of ctx, the call may or may not have taken effect. A request ID in ctx is kept.
func (c *Conn) Invoke(ctx context.Context, method string, req, reply any, opts ...grpc.CallOption) error {
	ctx, _ = rpc.EnsureRequestID(ctx, func() string { return c.idPrefix + strconv.FormatUint(c.lastID.Add(1), 36) })
	start := time.Now()
	pace := backoff.Backoff{Min: 5 * time.Millisecond, Max: 100 * time.Millisecond}
	var foreign error
	for failures, strangers := 1, 0; ; failures++ {
		addr, all := c.guess()
		err := c.try(ctx, addr, func(ctx context.Context, conn *grpc.ClientConn) error {
			return conn.Invoke(ctx, method, req, reply, opts...)
		})
		kind := errcode.KindOf(err)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		// One address that has passed to a stranger must not shut the cluster off.
		if !rpc.IsOtherCluster(err) {
			strangers = 0
		} else if strangers++; strangers < len(all) {
			kind, foreign = errcode.Unavailable, err
		}
		if kind != errcode.Unavailable {
			c.answered.Store(true)
		}
		if kind != errcode.Unavailable && kind != errcode.NotLeader {
			return err
		}
		c.moveOn(addr, err)
		if failures%len(all) != 0 {
			continue // pause and give up only between rounds
		}
		if foreign != nil && !c.answered.Load() {
			return foreign // more likely, the stranger is the caller
		}
		if err := c.giveUp(time.Since(start), all, err); err != nil {
			return err
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
}

// giveUp returns an error once a call has waited long enough.
func (c *Conn) giveUp(waited time.Duration, addrs []string, last error) error {
	const advice = `("tusk up" on a local cluster)`
	list := strings.Join(addrs, ", ")
	switch {
	case !c.answered.Load() && waited > dialPatience:
		return errcode.Unavailable.Errorf("no namenode answers at %s (%v); check the address, and that the cluster is running %s", list, last, advice)
	case waited > c.RetryTimeout:
		return errcode.Unavailable.Errorf("no namenode at %s has served for %s (%v); check that most of them are running %s", list, c.RetryTimeout, last, advice)
	}
	return nil
}

// try makes one attempt at addr. A frozen namenode never fails a call, so a
// slow attempt is abandoned as soon as another namenode claims the lead.
func (c *Conn) try(ctx context.Context, addr string, call func(context.Context, *grpc.ClientConn) error) error {
	conn, err := c.pool.Get(addr)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	// Only a slow call gets a deadline, which spares the rest a timer at each end.
	usurper := make(chan string, 1)
	watch := time.AfterFunc(suspectAfter, func() {
		ctx, stop := context.WithTimeout(ctx, callTimeout)
		defer stop()
		usurper <- c.awaitLeader(ctx, addr)
		cancel()
	})
	err = call(ctx, conn)
	if watch.Stop() {
		return err
	}
	cancel()
	if other := <-usurper; other != "" && errors.Is(err, errcode.Unavailable) {
		return &errcode.Error{Kind: errcode.NotLeader, Message: addr + " no longer leads", Leader: other}
	}
	return err
}

// awaitLeader returns the first namenode other than suspect to say that it
// leads, or "" when ctx ends. Slow calls share each search: were each to ask for
// itself, they would multiply an overload, and no answer would come in time.
func (c *Conn) awaitLeader(ctx context.Context, suspect string) string {
	for ctx.Err() == nil {
		select {
		case found := <-c.searches.DoChan(suspect, func() (any, error) { return c.search(suspect) }):
			if found.Err == nil {
				return found.Val.(string)
			}
		case <-ctx.Done():
		}
	}
	return ""
}

// search asks each namenode but suspect once. If none leads, it fails after a pause.
func (c *Conn) search(suspect string) (string, error) {
	_, all := c.guess()
	for _, addr := range all {
		if addr != suspect && c.leads(addr) {
			return addr, nil
		}
	}
	_ = backoff.Sleep(c.open, suspectAfter)
	return "", errcode.NotLeader
}

func (c *Conn) leads(addr string) bool {
	conn, err := c.pool.Get(addr)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(c.open, suspectAfter)
	defer cancel()
	status, _ := fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
	return status.GetLeader()
}

// guess returns the likeliest leader, and all namenodes known.
func (c *Conn) guess() (addr string, all []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addrs[c.current], c.addrs // addrs only grows, so the slice stays valid
}

// moveOn picks the namenode to try after the one at addr failed with err.
func (c *Conn) moveOn(addr string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.addrs[c.current] != addr {
		return // another call has moved on already
	}
	c.current = (c.current + 1) % len(c.addrs)
	if e, ok := errors.AsType[*errcode.Error](err); ok && e.Leader != "" {
		if !slices.Contains(c.addrs, e.Leader) {
			c.addrs = append(c.addrs, e.Leader)
		}
		c.current = slices.Index(c.addrs, e.Leader)
	}
}
