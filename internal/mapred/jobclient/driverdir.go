package jobclient

import (
	"context"
	"crypto/rand"
	"errors"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	driverDirPrefix = "_tusk-files-" // jobs skip a name that starts with "_"
	holdHeartbeat   = 500 * time.Millisecond
	releaseTimeout  = 10 * time.Second
)

// DriverDirName matches the name of the temporary directory of a driver, which is a program that submits jobs.
var DriverDirName = regexp.MustCompile(driverDirPrefix + `[a-z2-7]{26,}`)

// A DriverDir is a private temporary directory in the cluster for a driver, which is a program that submits jobs. The
// jobtracker removes the directory even if the driver is killed.
type DriverDir struct {
	Path string

	client  *Client
	endHold context.CancelFunc
	holder  sync.WaitGroup
}

// CreateDriverDir creates a private temporary directory in parent for this program's job files. Until Release is called
// it sends heartbeats, which keep the jobtracker from removing the directory.
func (c *Client) CreateDriverDir(ctx context.Context, parent string) (*DriverDir, error) {
	d := &DriverDir{Path: path.Join(parent, driverDirPrefix+strings.ToLower(rand.Text())), client: c}
	_, err := unary(ctx, c, jobpb.JobServiceClient.CreateDriverDir, &jobpb.CreateDriverDirRequest{Path: d.Path})
	if err != nil {
		return nil, err
	}
	ctx, d.endHold = context.WithCancel(context.WithoutCancel(ctx))
	d.holder.Go(func() {
		for !errors.Is(c.call(ctx, watchRetryTimeout, d.hold), errcode.NotFound) {
			if backoff.Sleep(ctx, holdHeartbeat) != nil {
				return
			}
		}
	})
	return d, nil
}

// hold sends heartbeats to one jobtracker, so that it keeps the temporary directory d. It returns why the stream ended.
func (d *DriverDir) hold(ctx context.Context, jobs jobpb.JobServiceClient, _ func()) error {
	stream, err := jobs.HoldDriverDir(ctx)
	if err != nil {
		return err
	}
	for stream.Send(&jobpb.HoldDriverDirRequest{Path: d.Path}) == nil {
		if err := backoff.Sleep(ctx, holdHeartbeat); err != nil {
			return err
		}
	}
	_, err = stream.CloseAndRecv()
	return err
}

// Release asks the jobtracker to remove the directory, at once or when the running jobs that use it have ended. It
// works even after ctx has ended. It returns no error, because a jobtracker that misses the call removes the
// directory anyway once nobody holds it.
func (d *DriverDir) Release(ctx context.Context) {
	d.endHold()
	d.holder.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_, _ = unary(ctx, d.client, jobpb.JobServiceClient.ReleaseDriverDir, &jobpb.ReleaseDriverDirRequest{Path: d.Path})
}
