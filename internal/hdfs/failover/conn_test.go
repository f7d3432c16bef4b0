package failover

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

const secret = "secret"

// A fake is a namenode that answers Mkdir with a function.
type fake struct {
	fspb.UnimplementedNamespaceServiceServer
	fspb.UnimplementedClusterServiceServer
	secret   auth.Secret // set for a namenode of another cluster
	isLeader bool
	mkdir    func(context.Context) error
	asked    func(context.Context) // called when the fake is asked whether it leads
}

func (f fake) Mkdir(ctx context.Context, _ *fspb.MkdirRequest) (*fspb.MkdirResponse, error) {
	return &fspb.MkdirResponse{}, f.mkdir(ctx)
}

func (f fake) Status(ctx context.Context, _ *fspb.StatusRequest) (*fspb.StatusResponse, error) {
	if f.asked != nil {
		f.asked(ctx)
	}
	return &fspb.StatusResponse{Leader: f.isLeader}, nil
}

func (f fake) start(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, mux := rpc.NewServer(cmp.Or(f.secret, secret)), portmux.New(l, secret)
	fspb.RegisterNamespaceServiceServer(server, f)
	fspb.RegisterClusterServiceServer(server, f)
	lane := mux.Listen(portmux.GRPC)
	var running sync.WaitGroup
	running.Go(func() { _ = mux.Serve(t.Context()) })
	running.Go(func() { _ = rpc.Serve(t.Context(), server, lane) })
	t.Cleanup(running.Wait)
	return l.Addr().String()
}

func dial(t *testing.T, addrs ...string) func() error {
	t.Helper()
	conn, err := Dial(addrs, secret)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return func() error {
		_, err := fspb.NewNamespaceServiceClient(conn).Mkdir(t.Context(), &fspb.MkdirRequest{})
		return err
	}
}

func TestAnotherClusterAtOneAddressIsSkipped(t *testing.T) {
	var calls atomic.Int32
	electing := fake{mkdir: func(context.Context) error {
		if calls.Add(1) < 3 {
			return errcode.NotLeader.Errorf("no leader yet")
		}
		return nil
	}}.start(t)
	otherCluster := fake{secret: "theirs"}.start(t)
	if err := dial(t, otherCluster, electing)(); err != nil {
		t.Errorf("beside a namenode of ours: %v", err)
	}

	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = l.Close()
	if err := dial(t, otherCluster, l.Addr().String())(); !rpc.IsOtherCluster(err) {
		t.Errorf("beside one that is down: %v", err)
	}
}

func TestAllTriesOfACallShareOneRequestID(t *testing.T) {
	ids := make(chan string, 10)
	answer := func(err error) fake {
		return fake{mkdir: func(ctx context.Context) error {
			ids <- rpc.RequestID(ctx)
			return err
		}}
	}
	unlisted := answer(nil).start(t)
	mkdir := dial(t, answer(errcode.Unavailable).start(t), answer(&errcode.Error{Kind: errcode.NotLeader, Leader: unlisted}).start(t))

	if err := errors.Join(mkdir(), mkdir()); err != nil || len(ids) != 4 {
		t.Fatalf("%d tries (%v), want 3 for the first call and 1 for the second", len(ids), err)
	}
	if a, b, c, d := <-ids, <-ids, <-ids, <-ids; a == "" || a != b || a != c || a == d {
		t.Errorf("the IDs are %q, %q, %q and then %q", a, b, c, d)
	}
}

func TestAFrozenNamenodeIsLeftForOneThatLeads(t *testing.T) {
	frozen := fake{asked: func(ctx context.Context) { <-ctx.Done() }, mkdir: func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	}}
	const answerTime = slowCallThreshold / 10
	var asked atomic.Int64
	successor := fake{isLeader: true, mkdir: func(context.Context) error { return nil }, asked: func(context.Context) {
		asked.Add(1)
		time.Sleep(answerTime)
	}}
	start := time.Now()
	if err := manyAtOnce(dial(t, frozen.start(t), successor.start(t))); err != nil {
		t.Error(err)
	}
	if oneAtATime := int64(time.Since(start) / answerTime); asked.Load() > oneAtATime {
		t.Errorf("the successor was asked %d times, in the time of %d answers", asked.Load(), oneAtATime)
	}
}

func manyAtOnce(call func() error) error {
	var calls errgroup.Group
	for range 500 {
		calls.Go(call)
	}
	return calls.Wait()
}

func TestSlowCallsShareTheirSearchForAnotherLeader(t *testing.T) {
	var asked atomic.Int64
	caughtUp := make(chan struct{})
	slow := fake{isLeader: true, mkdir: func(context.Context) error {
		<-caughtUp
		return nil
	}}
	follower := fake{asked: func(context.Context) {
		if asked.Add(1) == 3 {
			close(caughtUp)
		}
	}}
	start := time.Now()
	if err := manyAtOnce(dial(t, slow.start(t), follower.start(t))); err != nil {
		t.Error(err)
	}
	if intervals := int64(time.Since(start) / slowCallThreshold); asked.Load() > intervals {
		t.Errorf("the follower was asked %d times in %d intervals", asked.Load(), intervals)
	}
}

func TestAnErrorKeepsItsKindAndIsNotRetried(t *testing.T) {
	refuser := fake{mkdir: func(context.Context) error { return errcode.Exists.Errorf("taken") }}
	willing := fake{mkdir: func(context.Context) error { return nil }}
	if err := dial(t, refuser.start(t), willing.start(t))(); !errors.Is(err, fs.ErrExist) || err.Error() != "taken" {
		t.Errorf("got %v", err)
	}
}

func TestOnlyPromptRefusalsEndAFirstCallEarly(t *testing.T) {
	for _, c := range []struct {
		answered, timedOut bool
		waited             time.Duration
		want               string // empty if the call goes on
	}{
		{false, false, 2 * time.Second, ""},
		{false, false, 4 * time.Second, "no namenode answers"},
		{false, true, 16 * time.Second, ""},
		{false, true, 31 * time.Second, "no namenode answers"},
		{true, false, 16 * time.Second, ""},
		{true, false, 31 * time.Second, "has served for 30s"},
	} {
		conn := Conn{RetryTimeout: defaultRetryTimeout}
		conn.answered.Store(c.answered)
		conn.timedOut.Store(c.timedOut)
		err := conn.checkTimeout(c.waited, []string{"nn:8020"}, errcode.Unavailable)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAFirstAttemptThatTimesOutIsRetried(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	overloaded := fake{mkdir: func(ctx context.Context) error {
		if calls.Add(1) > 1 {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		<-ctx.Done()
		return errcode.Unavailable.Errorf("timed out")
	}}.start(t)
	if err := dial(t, overloaded)(); err != nil {
		t.Error(err)
	}
}
