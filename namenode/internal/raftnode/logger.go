package raftnode

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"
)

// raftLogger returns a logger for Raft that writes to log.
func raftLogger(log *slog.Logger) hclog.Logger {
	l := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	l.RegisterSink(&logSink{log: log, seen: map[string]*rate.Sometimes{}})
	return l
}

// A logSink passes Raft's log messages to slog, with less noise. Raft logs an election as a
// warning, its own shutdown as an error, and a stopped peer as several errors a second. The sink
// demotes the first two to debug, and logs each error at most once a minute.
type logSink struct {
	log *slog.Logger

	mu sync.Mutex
	// seen has a rate limiter for each message text. It stays small, because Raft has a fixed set
	// of messages.
	seen map[string]*rate.Sometimes
}

func (s *logSink) Accept(_ string, level hclog.Level, msg string, args ...any) {
	stopping := slices.ContainsFunc(args, func(arg any) bool {
		err, _ := arg.(error)
		return errors.Is(err, net.ErrClosed) || errors.Is(err, raft.ErrTransportShutdown)
	})
	if level < hclog.Error || stopping {
		s.log.Debug("raft: "+msg, args...)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen[msg] == nil {
		s.seen[msg] = &rate.Sometimes{Interval: time.Minute}
	}
	s.seen[msg].Do(func() { s.log.Warn("raft: "+msg, args...) })
}
