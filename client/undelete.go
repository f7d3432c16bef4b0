package client

import (
	"context"
	"iter"
	"time"

	"github.com/tusk/tusk/proto/fspb"
)

// Undelete restores the file or directory that was last deleted or replaced at name, whether by itself or as
// part of a deleted parent. The user must have been able to read it at that time. The cluster retains deleted
// files for 24 hours by default, or less if it runs short of space.
//
// If target is empty, the file returns to name, and any missing parents are recreated as they were. Otherwise
// the file goes to target, whose parent must exist. Nothing is ever replaced: if the path is taken, the error
// is [fs.ErrExist].
func (c *Client) Undelete(ctx context.Context, name, target string) error {
	return c.onPath("undelete", name, func(abs string) (err error) {
		req := &fspb.UndeleteRequest{Path: abs}
		if target != "" {
			if req.Target, err = c.Abs(target); err != nil {
				return err
			}
		}
		_, err = c.namespace.Undelete(ctx, req)
		return err
	})
}

// A Deletion is a file or a tree that [Client.Undelete] can bring back.
type Deletion struct {
	// Info describes what was deleted, at the path that it had.
	Info *FileInfo
	// User is who deleted or replaced the file, and Time is when.
	User string
	Time time.Time
	// Expires is when the deletion becomes permanent. It may be sooner if the cluster runs short of space.
	Expires time.Time
	// Names is the number of files and directories deleted, including the top one.
	Names int64
	// Space is the disk space retained, in bytes, counting all replicas.
	Space int64
}

// ListDeleted yields, oldest first, the deletions at or below name that the user can undelete. A deleted
// directory is yielded once, without its entries. An error ends the sequence.
func (c *Client) ListDeleted(ctx context.Context, name string) iter.Seq2[Deletion, error] {
	return func(yield func(Deletion, error) bool) {
		err := c.onPath("list deleted", name, func(abs string) error {
			for after := uint64(0); ; {
				page, err := c.namespace.ListDeleted(ctx, &fspb.ListDeletedRequest{Path: abs, After: after})
				for _, d := range page.GetDeleted() {
					if !yield(deletionOf(d), nil) {
						return nil
					}
				}
				if after = page.GetNext(); err != nil || after == 0 {
					return err
				}
			}
		})
		if err != nil {
			yield(Deletion{}, err)
		}
	}
}

func deletionOf(d *fspb.Deleted) Deletion {
	return Deletion{
		Info:    &FileInfo{d.GetPath(), d.GetStatus()},
		User:    d.GetUser(),
		Time:    time.UnixMilli(d.GetDeletedMs()),
		Expires: time.UnixMilli(d.GetExpiresMs()),
		Names:   d.GetNames(),
		Space:   d.GetSpace(),
	}
}

// Purge is like [Client.RemoveAll], but permanent: what it deletes cannot be undeleted, and its space is
// freed at once. It suits a program's temporary files.
func (c *Client) Purge(ctx context.Context, name string) error {
	return ignoreNotExist(c.remove(ctx, name, &fspb.DeleteRequest{Recursive: true, Permanent: true}))
}

// PurgeDeleted makes permanent all the deletions and replacements that the user has made so far, and frees
// their space. Other users' deletions are not affected.
func (c *Client) PurgeDeleted(ctx context.Context) error {
	for after := uint64(0); ; {
		resp, err := c.namespace.PurgeDeleted(ctx, &fspb.PurgeDeletedRequest{After: after})
		if after = resp.GetNext(); err != nil || after == 0 {
			return err
		}
	}
}
