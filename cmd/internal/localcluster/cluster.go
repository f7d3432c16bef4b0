// Package localcluster runs the local cluster: one process for each daemon, all on loopback, with
// their addresses and settings recorded in TUSK_HOME.
//
// A daemon counts as running exactly while it holds its lock file, because a process ID may have
// been reused. Starting and stopping daemons takes the control lock in TUSK_HOME, so any number of
// commands may try at once. Up only grows a cluster, and Retire shrinks it.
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

// A Cluster is the local cluster that lives in one TUSK_HOME.
type Cluster struct {
	Home clusterdir.Dir
	// Notes receives a line for each action that the user did not ask for, such as moving a daemon
	// to another port.
	Notes io.Writer
}

// pollInterval is the pause between two checks, while waiting for another process.
const pollInterval = 10 * time.Millisecond

// control takes the lock that lets one command at a time start and stop daemons, and reads the
// cluster's record under that lock.
func (c *Cluster) control(ctx context.Context) (_ *clusterdir.Record, unlock func(), _ error) {
	if err := durable.MkdirAll(filepath.Dir(c.Home.ControlLock())); err != nil {
		return nil, nil, err
	}
	f, err := os.OpenFile(c.Home.ControlLock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	// Waiting for the lock needs no timeout, because the command that holds the lock has a timeout
	// on everything that it waits for.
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

// Ensure returns the cluster's record, and starts the cluster first if none of its daemons is
// running. If some daemons are running, those that are down are left down.
func (c *Cluster) Ensure(ctx context.Context) (_ *clusterdir.Record, started bool, _ error) {
	record, err := c.Home.Load()
	if err != nil {
		return nil, false, err
	}
	if c.serving(record) {
		// The record is read again, because another command may have just started the cluster and
		// moved a daemon to another port.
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
