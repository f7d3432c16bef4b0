package client

import (
	"context"
	"io/fs"
	"math"
	"time"

	"github.com/tusk/tusk/proto/fspb"
)

// The permissions that [Client.Access] checks. They may be combined with |.
const (
	AccessRead    fs.FileMode = 4
	AccessWrite   fs.FileMode = 2
	AccessExecute fs.FileMode = 1
)

// Access fails with [fs.ErrPermission] unless the user has the wanted permissions on the file.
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

// Chown sets the owner and the group. An empty owner or group is left unchanged.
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

// Chtimes sets the access and modification times. A zero time is left unchanged.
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

// SetReplication sets a file's replication factor. The namenode adds or removes replicas in the background.
func (c *Client) SetReplication(ctx context.Context, name string, copies int) error {
	return c.set(ctx, "setrep", name, &fspb.SetAttributesRequest{Replication: new(wireReplication(copies))})
}

// wireReplication clamps n to an int32. Wrapping around could turn a number that the namenode would reject
// into a valid one.
func wireReplication(n int) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

func (c *Client) set(ctx context.Context, op, name string, req *fspb.SetAttributesRequest) error {
	return c.onPath(op, name, func(abs string) error {
		req.Path = abs
		_, err := c.namespace.SetAttributes(ctx, req)
		return err
	})
}
