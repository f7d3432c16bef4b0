package clientprotocol

import (
	"context"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/proto/hadooppb"
)

// The calls in this file are about features that Tusk lacks. Clients make them in the course of
// ordinary operations, and fail if they get no answer.

func emptyReply(context.Context, *hadooppb.Empty) (*hadooppb.Empty, error) {
	return &hadooppb.Empty{}, nil
}

// emptyReplyIfExists answers a call about a feature that Tusk lacks: an empty reply, or
// FileNotFound if the path is missing.
func (s *Server) emptyReplyIfExists(ctx context.Context, req *hadooppb.PathRequest) (*hadooppb.Empty, error) {
	_, err := s.stat(ctx, req.GetPath())
	return &hadooppb.Empty{}, err
}

func noZones(context.Context, *hadooppb.Empty) (*hadooppb.ZonesReply, error) {
	return &hadooppb.ZonesReply{More: new(false)}, nil
}

// Xattrs returns no extended attributes, since Tusk has none. It fails if the request asks for one
// by name.
func (s *Server) Xattrs(ctx context.Context, req *hadooppb.XattrsRequest) (*hadooppb.Empty, error) {
	_, err := s.stat(ctx, req.GetPath())
	if err == nil && len(req.GetWanted()) > 0 {
		// Hadoop's clients recognize a missing extended attribute by HDFS's exact message.
		err = compat.IO.Errorf("At least one of the attributes provided was not found.")
	}
	return &hadooppb.Empty{}, err
}

// ACL returns an ACL with no entries beyond the mode, which is the only access control that Tusk
// has.
func (s *Server) ACL(ctx context.Context, req *hadooppb.PathRequest) (*hadooppb.AclReply, error) {
	status, err := s.stat(ctx, req.GetPath())
	if err != nil {
		return nil, err
	}
	return &hadooppb.AclReply{Acl: &hadooppb.AclReply_Acl{
		Owner: &status.Owner, Group: &status.Group,
		Sticky: new(status.Mode&0o1000 != 0), Permission: &hadooppb.Permission{Mode: &status.Mode},
	}}, nil
}

func safeMode(_ context.Context, req *hadooppb.SafeModeRequest) (*hadooppb.BoolReply, error) {
	if req.GetAction() == hadooppb.SafeModeRequest_ACTION_ENTER {
		return nil, errcode.Unsupported.Errorf("Tusk has no safe mode")
	}
	return &hadooppb.BoolReply{Value: new(false)}, nil
}
