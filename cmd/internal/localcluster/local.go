// Package localcluster runs the cluster of one machine: a process for each daemon, all
// on loopback, recorded in a home.
//
// A daemon is up exactly while it holds its lock file; a process ID alone proves
// nothing. Starting and stopping take the home's control lock, so any number of
// commands may try at once. Up only grows a cluster; Retire shrinks it.
package localcluster

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// A Cluster is the local cluster of one home.
type Cluster struct {
	Home clusterdir.Dir
	// Notes gets a line for each thing done that the user did not ask for.
	Notes io.Writer
}

// pollInterval paces the waits for other processes.
const pollInterval = 10 * time.Millisecond

// control takes the control lock, and reads the record under it.
func (c *Cluster) control(ctx context.Context) (_ *clusterdir.Record, unlock func(), _ error) {
	if err := durable.MkdirAll(filepath.Dir(c.Home.ControlLock())); err != nil {
		return nil, nil, err
	}
	f, err := os.OpenFile(c.Home.ControlLock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	// A holder's own waits are bounded, so this one is too.
	for {
		err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			break
		}
		if err = backoff.Sleep(ctx, pollInterval); err != nil {
			break
		}
	}
	var record *clusterdir.Record
	if err == nil {
		record, err = c.Home.Load()
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return record, func() { _ = f.Close() }, nil
}

// Ensure returns the cluster's record, and starts the cluster first if none of
// it is running. A daemon that is down among running ones is left down.
func (c *Cluster) Ensure(ctx context.Context) (_ *clusterdir.Record, started bool, _ error) {
	record, err := c.Home.Load()
	if err != nil {
		return nil, false, err
	}
	if c.serving(record) {
		// Another command may have only just started it, and moved a port to do so.
		record, err = c.Home.Load()
		return record, false, err
	}
	record, unlock, err := c.control(ctx)
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	if c.serving(record) {
		return record, false, nil
	}
	return record, true, c.up(ctx, record, Options{})
}

func (c *Cluster) serving(r *clusterdir.Record) bool {
	return r.Created && len(c.Home.Running(r.Nodes)) > 0
}
