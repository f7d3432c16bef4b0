package clientprotocol

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// truncatePatience is how long a truncate waits for its block to be cut. A client
// that is told to poll watches the length, which changes before the file closes.
const truncatePatience = 5 * time.Second

// outcome reports success as true, and failures of the given kinds as false.
func outcome(err error, quiet ...errcode.Kind) (*hadooppb.BoolReply, error) {
	if err != nil && !slices.Contains(quiet, errcode.KindOf(err)) {
		return nil, err
	}
	return &hadooppb.BoolReply{Value: new(err == nil)}, nil
}

func (d *Door) Mkdir(ctx context.Context, req *hadooppb.MkdirRequest) (*hadooppb.BoolReply, error) {
	if err := compat.CheckNew(req.GetPath()); err != nil {
		return nil, err
	}
	_, err := d.namespace.Mkdir(ctx, &fspb.MkdirRequest{Path: compat.CleanPath(req.GetPath()), Mode: mode(req.Permission), Parents: req.GetParents()})
	if errors.Is(err, errcode.Exists) && !req.GetParents() {
		// Hadoop accepts a directory that exists whether or not it may make parents.
		if status, _ := d.stat(ctx, req.GetPath()); status.GetIsDir() {
			err = nil
		}
	}
	return outcome(err)
}

func mode(p *hadooppb.Permission) uint32 { return p.GetMode() & compat.ModeBits }

// Move is Hadoop's first rename, which moves into a directory and never replaces.
func (d *Door) Move(ctx context.Context, req *hadooppb.RenameRequest) (*hadooppb.BoolReply, error) {
	return outcome(d.rename(ctx, req, fspb.RenameMode_RENAME_MODE_INTO), errcode.NotFound, errcode.Exists, errcode.Invalid)
}

// Rename is Hadoop's rename2, which does as it is told or fails.
func (d *Door) Rename(ctx context.Context, req *hadooppb.RenameRequest) (*hadooppb.Empty, error) {
	how := fspb.RenameMode_RENAME_MODE_UNSPECIFIED
	if req.GetOverwrite() {
		how = fspb.RenameMode_RENAME_MODE_REPLACE
	}
	switch err := d.rename(ctx, req, how); errcode.KindOf(err) {
	case errcode.Exists, errcode.NotDirectory:
		return nil, compat.Translate(err, req.GetDestination())
	case errcode.IsDirectory, errcode.NotEmpty, errcode.Invalid:
		return nil, compat.IO.Errorf("cannot rename %s to %s: %v", req.GetPath(), req.GetDestination(), err)
	default:
		return &hadooppb.Empty{}, err
	}
}

func (d *Door) rename(ctx context.Context, req *hadooppb.RenameRequest, how fspb.RenameMode) error {
	if err := compat.CheckNew(req.GetDestination()); err != nil {
		return err
	}
	_, err := d.namespace.Rename(ctx, &fspb.RenameRequest{Source: compat.CleanPath(req.GetPath()), Destination: compat.CleanPath(req.GetDestination()), Mode: how})
	return err
}

// Delete replies false for the root, and for a path that does not exist.
func (d *Door) Delete(ctx context.Context, req *hadooppb.DeleteRequest) (*hadooppb.BoolReply, error) {
	path := compat.CleanPath(req.GetPath())
	if path == "/" {
		return &hadooppb.BoolReply{Value: new(false)}, nil
	}
	_, err := d.namespace.Delete(ctx, &fspb.DeleteRequest{Path: path, Recursive: req.GetRecursive()})
	return outcome(err, errcode.NotFound)
}

func (d *Door) set(ctx context.Context, path string, req *fspb.SetAttributesRequest) (*hadooppb.Empty, error) {
	req.Path = compat.CleanPath(path)
	_, err := d.namespace.SetAttributes(ctx, req)
	return &hadooppb.Empty{}, err
}

func (d *Door) Chmod(ctx context.Context, req *hadooppb.ChmodRequest) (*hadooppb.Empty, error) {
	return d.set(ctx, req.GetPath(), &fspb.SetAttributesRequest{Mode: new(mode(req.Permission))})
}

// Chown leaves an owner or a group that is empty as it is.
func (d *Door) Chown(ctx context.Context, req *hadooppb.ChownRequest) (*hadooppb.Empty, error) {
	change := new(fspb.SetAttributesRequest)
	if req.GetOwner() != "" {
		change.Owner = req.Owner
	}
	if req.GetGroup() != "" {
		change.Group = req.Group
	}
	return d.set(ctx, req.GetPath(), change)
}

func (d *Door) SetTimes(ctx context.Context, req *hadooppb.SetTimesRequest) (*hadooppb.Empty, error) {
	change := new(fspb.SetAttributesRequest)
	if req.GetModifiedMs() >= 0 {
		change.ModifiedMs = req.ModifiedMs
	}
	if req.GetAccessedMs() >= 0 {
		change.AccessedMs = req.AccessedMs
	}
	return d.set(ctx, req.GetPath(), change)
}

// SetReplication replies false unless the path is a file.
func (d *Door) SetReplication(ctx context.Context, req *hadooppb.SetReplicationRequest) (*hadooppb.BoolReply, error) {
	_, err := d.set(ctx, req.GetPath(), &fspb.SetAttributesRequest{Replication: req.Replication})
	return outcome(err, errcode.NotFound, errcode.IsDirectory)
}

// Truncate replies false if the file is not yet closed again.
func (d *Door) Truncate(ctx context.Context, req *hadooppb.TruncateRequest) (*hadooppb.BoolReply, error) {
	resp, err := d.namespace.Truncate(ctx, &fspb.TruncateRequest{Path: compat.CleanPath(req.GetPath()), Length: req.GetLength()})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, truncatePatience)
	defer cancel()
	done, pace := resp.Done, backoff.Backoff{Min: 5 * time.Millisecond, Max: 200 * time.Millisecond}
	for !done && pace.Wait(ctx) == nil {
		status, err := d.stat(ctx, req.GetPath())
		if err != nil {
			break // the truncate stands, and the client can look for itself
		}
		done = !status.Open
	}
	return &hadooppb.BoolReply{Value: &done}, nil
}

func (d *Door) Concat(ctx context.Context, req *hadooppb.ConcatRequest) (*hadooppb.Empty, error) {
	concat := &fspb.ConcatRequest{Target: compat.CleanPath(req.GetPath())}
	for _, source := range req.Sources {
		concat.Sources = append(concat.Sources, compat.CleanPath(source))
	}
	_, err := d.namespace.Concat(ctx, concat)
	return &hadooppb.Empty{}, err
}
