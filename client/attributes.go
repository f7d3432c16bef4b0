package client

import (
	"context"
	"io/fs"
	"math"
	"time"

	"github.com/tusk/tusk/proto/fspb"
)

// The rights that [Client.Access] asks about. They may be combined.
const (
	AccessRead    fs.FileMode = 4
	AccessWrite   fs.FileMode = 2
	AccessExecute fs.FileMode = 1
)

// Access fails with [fs.ErrPermission] unless the user has the wanted rights.
func (c *Client) Access(ctx context.Context, name string, want fs.FileMode) error {
	return c.onPath("access", name, func(abs string) error {
		_, err := c.namespace.CheckAccess(ctx, &fspb.CheckAccessRequest{Path: abs, Access: uint32(want)})
		return err
	})
}

// Chmod sets the permissions and the sticky bit.
func (c *Client) Chmod(ctx context.Context, name string, mode fs.FileMode) error {
	return c.set(ctx, "chmod", name, &fspb.SetAttributesRequest{Mode: new(wireMode(mode))})
}

// Chown sets the owner and the group. One that is empty stays as it is.
func (c *Client) Chown(ctx context.Context, name, owner, group string) error {
	req := &fspb.SetAttributesRequest{}
	if owner != "" {
		req.Owner = &owner
	}
	if group != "" {
		req.Group = &group
	}
	return c.set(ctx, "chown", name, req)
}

// Chtimes sets the access and modification times. A zero one stays as it is.
func (c *Client) Chtimes(ctx context.Context, name string, atime, mtime time.Time) error {
	req := &fspb.SetAttributesRequest{}
	if !atime.IsZero() {
		req.AccessedMs = new(atime.UnixMilli())
	}
	if !mtime.IsZero() {
		req.ModifiedMs = new(mtime.UnixMilli())
	}
	return c.set(ctx, "chtimes", name, req)
}

// SetReplication sets the number of copies that a file should have. They are
// made or trimmed in the background.
func (c *Client) SetReplication(ctx context.Context, name string, copies int) error {
	return c.set(ctx, "setrep", name, &fspb.SetAttributesRequest{Replication: new(wireCopies(copies))})
}

// wireCopies saturates, so that a namenode refuses a number that is too large.
func wireCopies(n int) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

func (c *Client) set(ctx context.Context, op, name string, req *fspb.SetAttributesRequest) error {
	return c.onPath(op, name, func(abs string) error {
		req.Path = abs
		_, err := c.namespace.SetAttributes(ctx, req)
		return err
	})
}
