package errcode

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	domain    = "tusk"
	leaderKey = "leader"
	reasonKey = "reason"
)

// grpcCodes maps kinds to gRPC's status codes, for the sake of generic gRPC tools. Tusk's own clients
// read the kind from the status's ErrorInfo.
var grpcCodes = map[Kind]codes.Code{
	NotFound:        codes.NotFound,
	Exists:          codes.AlreadyExists,
	Permission:      codes.PermissionDenied,
	Invalid:         codes.InvalidArgument,
	Limit:           codes.ResourceExhausted,
	NameQuota:       codes.ResourceExhausted,
	SpaceQuota:      codes.ResourceExhausted,
	Corrupt:         codes.DataLoss,
	NotLeader:       codes.Unavailable,
	Unavailable:     codes.Unavailable,
	Unauthenticated: codes.Unauthenticated,
	Unsupported:     codes.Unimplemented,
	Internal:        codes.Internal,
}

// ToGRPC returns the status that a server sends for err.
func ToGRPC(err error) error {
	if err == nil {
		return nil
	}
	kind := KindOf(err)
	if kind == Internal {
		if s, ok := status.FromError(err); ok {
			return s.Err()
		}
		// A handler whose context ended, as when its server stops, may or may not have done its work.
		if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			kind = Unavailable
		}
	}
	code, ok := grpcCodes[kind]
	if !ok {
		code = codes.FailedPrecondition
	}
	info := &errdetails.ErrorInfo{Domain: domain, Reason: string(kind)}
	if e, ok := errors.AsType[*Error](err); ok && (e.Leader != "" || e.Reason != "") {
		info.Metadata = map[string]string{leaderKey: e.Leader, reasonKey: e.Reason}
	}
	s := status.New(code, strings.ToValidUTF8(err.Error(), "\uFFFD"))
	if detailed, err := s.WithDetails(info); err == nil {
		s = detailed
	}
	return s.Err()
}

// FromGRPC converts a gRPC status back into the error that the server returned. A status that gRPC
// itself produced gets the closest kind. An error that is not a gRPC status, such as io.EOF, is
// returned unchanged.
func FromGRPC(err error) error {
	s, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == domain {
			more := info.GetMetadata()
			return &Error{Kind: Kind(info.GetReason()), Message: s.Message(), Reason: more[reasonKey], Leader: more[leaderKey]}
		}
	}
	kind := Internal
	switch s.Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		kind = Unavailable
	case codes.ResourceExhausted:
		kind = Limit
	case codes.Unimplemented:
		return Unsupported.Errorf("%s; the server runs an older release, so upgrade it", s.Message())
	}
	return &Error{Kind: kind, Message: s.Message()}
}
