package client

import (
	"context"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// recoveryPatience is how long a call waits for a file's last block to be
// recovered.
const recoveryPatience = time.Minute

// Truncate shortens a closed file, and returns once it is closed again. If a file
// cannot be recovered, truncating it to the start of its last block closes it.
func (c *Client) Truncate(ctx context.Context, name string, size int64) error {
	return c.onPath("truncate", name, func(abs string) error {
		resp, err := c.namespace.Truncate(ctx, &fspb.TruncateRequest{Path: abs, Length: size})
		if err != nil || resp.GetDone() {
			return err
		}
		return c.awaitRecovery(ctx, resp.GetFileId())
	})
}

// Concat moves the bytes of sources to the end of target, and removes them. No
// data is copied. The files must be closed and in one directory, and no source may
// be empty or have a larger block size than target.
func (c *Client) Concat(ctx context.Context, target string, sources ...string) error {
	req := &fspb.ConcatRequest{}
	for _, source := range sources {
		abs, err := c.Abs(source)
		if err != nil {
			return pathError("concat", source, err)
		}
		req.Sources = append(req.Sources, abs)
	}
	return c.onPath("concat", target, func(abs string) error {
		req.Target = abs
		_, err := c.namespace.Concat(ctx, req)
		return err
	})
}

// Recover takes a file from its writer now, rather than when the lease runs out,
// and returns once it is closed. It keeps all bytes that were synced.
func (c *Client) Recover(ctx context.Context, name string) error {
	return c.onPath("recover", name, func(abs string) error {
		resp, err := c.writers.RecoverLease(ctx, &fspb.RecoverLeaseRequest{Path: abs})
		if err != nil || resp.GetClosed() {
			return err
		}
		return c.awaitRecovery(ctx, resp.GetFileId())
	})
}

// awaitRecovery waits for the end of a file's recovery, which others may follow
// at once by reopening, moving or deleting it.
func (c *Client) awaitRecovery(ctx context.Context, file uint64) error {
	return persist(ctx, errcode.Recovering, recoveryPatience, func() error {
		resp, err := c.namespace.Stat(ctx, &fspb.StatRequest{FileId: file})
		if errcode.KindOf(err) == errcode.NotFound {
			return nil
		}
		if resp.GetStatus().GetRecovering() {
			return errcode.Recovering.Errorf("its last block is still being recovered; \"hdfs fsck\" shows what that waits for")
		}
		return err
	})
}

// persist repeats a call for as long as it fails with a passing kind of error,
// up to patience.
func persist(ctx context.Context, passing errcode.Kind, patience time.Duration, call func() error) error {
	pace := backoff.Backoff{Min: 2 * time.Millisecond, Max: 500 * time.Millisecond}
	for start := time.Now(); ; {
		err := call()
		if errcode.KindOf(err) != passing || time.Since(start) > patience {
			return err
		}
		if err := pace.Wait(ctx); err != nil {
			return err
		}
	}
}
