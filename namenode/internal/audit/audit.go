// Package audit records who asked the namenode for what, and how that ended.
//
// All doors lead through it. A record is one line of JSON, so that no name can
// pass for a record of its own. It is written by the namenode that served the call,
// before the caller hears the result, and is not synced.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"path"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// maxText bounds one field, in characters. It is well above the longest path.
const maxText = 16 << 10

// A Log is safe for concurrent use.
type Log struct {
	records  slog.Handler
	failures *slog.Logger
	complain rate.Sometimes
}

// New returns a Log that writes to w, and tells failures when it cannot.
func New(w io.Writer, failures *slog.Logger) *Log {
	bare := func(_ []string, a slog.Attr) slog.Attr {
		switch a.Key {
		case slog.LevelKey:
			return slog.Attr{}
		case slog.MessageKey:
			a.Key = "op"
		}
		return a
	}
	return &Log{
		records:  slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: bare}),
		failures: failures,
		complain: rate.Sometimes{Interval: time.Minute},
	}
}

// Intercept is a grpc.UnaryServerInterceptor.
func (l *Log) Intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	resp, err := handle(ctx, req)
	result, about := errcode.KindOf(err), subject(req)
	origin := rpc.OriginOf(ctx)
	switch {
	case result == errcode.Unauthenticated: // a stranger is to choose little of what is written
		origin, about = rpc.PeerOrigin(ctx), []slog.Attr{text("reason", err.Error())}
	case result == errcode.NotLeader || about == nil:
		return resp, err
	}
	record := slog.NewRecord(time.Now(), slog.LevelInfo, path.Base(info.FullMethod), 0)
	record.AddAttrs(
		slog.String("user", fmt.Sprintf("%.255s", rpc.User(ctx))), slog.String("door", origin.Protocol), slog.String("peer", origin.Peer),
		slog.String("result", cmp.Or(string(result), "OK")))
	record.AddAttrs(about...)
	if err := l.records.Handle(ctx, record); err != nil {
		l.complain.Do(func() { l.failures.Error("calls are missing from the audit log", "error", err) })
	}
	return resp, err
}

// subject returns what a request is about, or nil for one that is not recorded:
// the steps of a write, and the daemons' own business.
func subject(req any) []slog.Attr {
	switch r := req.(type) {
	case *fspb.RenameRequest:
		return []slog.Attr{text("path", r.Source), text("to", r.Destination)}
	case *fspb.UndeleteRequest:
		return []slog.Attr{text("path", r.Path), text("to", cmp.Or(r.Target, r.Path))}
	case *fspb.PurgeDeletedRequest:
		return []slog.Attr{}
	case *fspb.ConcatRequest:
		return []slog.Attr{text("path", strings.Join(r.Sources, ",")), text("to", r.Target)}
	case *fspb.PublishOutputRequest:
		return []slog.Attr{text("path", r.StagedDir), text("to", r.Output)}
	case *fspb.AddUserRequest:
		return []slog.Attr{text("name", r.GetUser().GetName()), slog.Bool("jobs", r.GetUser().GetJobs())}
	case *fspb.RevokeUserRequest:
		return []slog.Attr{text("name", r.Name)}
	case interface{ GetPath() string }:
		about := []slog.Attr{text("path", r.GetPath())}
		if byID, ok := req.(interface{ GetFileId() uint64 }); ok && byID.GetFileId() != 0 {
			about = append(about, slog.Uint64("file", byID.GetFileId()))
		}
		return about
	}
	return nil
}

func text(key, value string) slog.Attr { return slog.String(key, fmt.Sprintf("%.*s", maxText, value)) }
