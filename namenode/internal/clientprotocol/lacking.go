package clientprotocol

import (
	"context"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/proto/hadooppb"
)

// Clients ask about these features in passing, and fail without an answer.

func nothing(context.Context, *hadooppb.Empty) (*hadooppb.Empty, error) {
	return &hadooppb.Empty{}, nil
}

// hasNone is nothing, of a path that exists.
func (d *Door) hasNone(ctx context.Context, req *hadooppb.PathRequest) (*hadooppb.Empty, error) {
	_, err := d.stat(ctx, req.GetPath())
	return &hadooppb.Empty{}, err
}

func noZones(context.Context, *hadooppb.Empty) (*hadooppb.ZonesReply, error) {
	return &hadooppb.ZonesReply{More: new(false)}, nil
}

// Xattrs fails if any is asked for by name.
func (d *Door) Xattrs(ctx context.Context, req *hadooppb.XattrsRequest) (*hadooppb.Empty, error) {
	_, err := d.stat(ctx, req.GetPath())
	if err == nil && len(req.GetWanted()) > 0 {
		// Clients know the case by these words.
		err = compat.IO.Errorf("At least one of the attributes provided was not found.")
	}
	return &hadooppb.Empty{}, err
}

// ACL describes the mode, which is all the access control that a path has.
func (d *Door) ACL(ctx context.Context, req *hadooppb.PathRequest) (*hadooppb.AclReply, error) {
	s, err := d.stat(ctx, req.GetPath())
	if err != nil {
		return nil, err
	}
	return &hadooppb.AclReply{Acl: &hadooppb.AclReply_Acl{
		Owner: &s.Owner, Group: &s.Group, Sticky: new(s.Mode&0o1000 != 0), Permission: &hadooppb.Permission{Mode: &s.Mode},
	}}, nil
}

func safeMode(_ context.Context, req *hadooppb.SafeModeRequest) (*hadooppb.BoolReply, error) {
	if req.GetAction() == hadooppb.SafeModeRequest_ACTION_ENTER {
		return nil, errcode.Unsupported.Errorf("Tusk has no safe mode")
	}
	return &hadooppb.BoolReply{Value: new(false)}, nil
}
