// Package rpcserver is the namenode's one set of operations, onto which each
// protocol is a door. Its methods are those of the fspb services, and take the
// caller's name and the request ID from the context, as package rpc reads them.
//
// It adds to a request all that is not deterministic, and makes it a command or
// a confirmed read. The rules of the file system are in package fsm.
package rpcserver

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/namenode/internal/blockmanager"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/proto/fspb"
)

// anonymous is the user of a call that names none.
const anonymous = "nobody"

// Config configures a Service.
type Config struct {
	blockmanager.Config
	Node        *raftnode.Node
	Replication int32 // for a file that asks for none, as with BlockSize
	// JobLeaseTerm is how long a jobtracker's lease outlasts its last renewal.
	JobLeaseTerm time.Duration
}

// A Service is safe for concurrent use.
type Service struct {
	fspb.UnimplementedAdminServiceServer
	fspb.UnimplementedNamespaceServiceServer
	fspb.UnimplementedWriterServiceServer
	fspb.UnimplementedClusterServiceServer
	fspb.UnimplementedJobStoreServiceServer
	fspb.UnimplementedUserServiceServer

	cfg     Config
	groups  groups
	leading atomic.Pointer[leader] // nil unless this namenode serves
	stopped chan struct{}
	// termStart is read-locked while a heartbeat is recorded. So each heartbeat has its history
	// checked, either as it arrives or when a term starts, before its datanode is used.
	termStart sync.RWMutex
}

// A leader is all that lasts for one term.
type leader struct {
	*raftnode.Term
	*blockmanager.Steward

	jobMu      sync.Mutex // orders the renewal of the jobtracker's lease and its capture
	jobRenewed time.Time
	candidates candidates
}

// New returns a Service that refuses work until Run finds its node leading.
func New(cfg Config) *Service { return &Service{cfg: cfg, stopped: make(chan struct{})} }

// Mount offers the service on a gRPC server.
func (s *Service) Mount(server grpc.ServiceRegistrar) {
	fspb.RegisterAdminServiceServer(server, s)
	fspb.RegisterNamespaceServiceServer(server, s)
	fspb.RegisterWriterServiceServer(server, s)
	fspb.RegisterClusterServiceServer(server, s)
	fspb.RegisterJobStoreServiceServer(server, s)
	fspb.RegisterUserServiceServer(server, s)
}

// Run serves, and keeps a steward at work, whenever the node leads. It returns
// when ctx ends or the state fails.
func (s *Service) Run(ctx context.Context) error {
	defer close(s.stopped)
	return s.cfg.Node.Lead(ctx, func(ctx context.Context, term *raftnode.Term) {
		l := &leader{Term: term, Steward: blockmanager.New(s.cfg.Config, term), jobRenewed: time.Now()}
		if s.beginServing(ctx, l) != nil {
			return // the term is over, or the state has failed
		}
		defer s.leading.Store(nil)
		l.Run(ctx)
	})
}

func (s *Service) beginServing(ctx context.Context, l *leader) error {
	s.termStart.Lock()
	defer s.termStart.Unlock()
	if err := s.checkHistories(ctx, l); err != nil {
		return err
	}
	s.leading.Store(l)
	return nil
}

func (s *Service) leader() (*leader, error) {
	if l := s.leading.Load(); l != nil {
		return l, nil
	}
	return nil, s.cfg.Node.NotLeader()
}

// confirmed is leader for a call that reads: the state is current from then on.
func (s *Service) confirmed(ctx context.Context) (*leader, error) {
	l, err := s.leader()
	if err != nil {
		return nil, err
	}
	return l, l.Confirm(ctx)
}

func (s *Service) caller(ctx context.Context) *fsmpb.Caller {
	user := cmp.Or(rpc.User(ctx), anonymous)
	return &fsmpb.Caller{User: user, Groups: s.groups.of(user)}
}

// change commits cmd for the caller, once a request ID.
func (s *Service) change(ctx context.Context, cmd *fsmpb.Command) (*fsmpb.Result, error) {
	l, err := s.leader()
	if err != nil {
		return nil, err
	}
	cmd.Caller, cmd.RequestId = s.caller(ctx), rpc.RequestID(ctx)
	return l.Propose(ctx, cmd)
}

// read answers a call from the current state.
func read[T any](ctx context.Context, s *Service, fn func(*fsm.View) (T, error)) (answer T, err error) {
	if _, err := s.confirmed(ctx); err != nil {
		return answer, err
	}
	err = s.cfg.State.View(func(v *fsm.View) (err error) {
		answer, err = fn(v)
		return err
	})
	return answer, err
}
