package jobmanager

import (
	"context"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	maxDriverDirs = 10_000
	// A driver whose heartbeats stopped suspendedAfter before its connection broke did not exit. It may have been
	// stopped with Ctrl-Z, or its laptop may sleep, so its directory is kept for suspendedGrace.
	suspendedAfter = 15 * time.Second
	suspendedGrace = 24 * time.Hour
	sweepsPerGrace = 10
)

// A driverDir is a temporary directory that a driver has asked for: for a job's uploads, or for the outputs of the
// jobs before its last. A driver can be killed at any moment, so the jobtracker makes the directory and removes it.
// The directory stays while its driver holds it, and while a running job names a path in it.
type driverDir struct {
	io     sync.Mutex // held while the store is changed, and guards record
	record *jobstorepb.DriverDir
	user   string

	// Guarded by Term.mu.
	holders  int
	expires  time.Time // counts only while there is no holder
	released bool      // the driver has finished with it, whatever holders says
	removing bool
}

// abandoned reports whether the driver has no more use for d.
func (d *driverDir) abandoned(now time.Time) bool {
	return d.released || d.holders == 0 && now.After(d.expires)
}

// unhold notes the end of a hold whose last heartbeat came at heard.
func (d *driverDir) unhold(now, heard time.Time, grace time.Duration) {
	if now.Sub(heard) > suspendedAfter {
		grace = suspendedGrace
	}
	d.holders, d.expires = d.holders-1, now.Add(grace)
}

// driverDirsOf returns the names of the drivers' directories in which a job reads or writes.
func driverDirsOf(spec *jobpb.JobSpec) (names []string) {
	paths := append([]string{spec.GetOutput(), spec.GetUploadDir()}, spec.GetInputs()...)
	for _, f := range spec.GetFiles() {
		paths = append(paths, f.GetPath())
	}
	for _, p := range paths {
		names = append(names, jobclient.DriverDirName.FindAllString(p, -1)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// addDriverDir gives a directory's driver DriverGrace in which to hold it. t.mu must be held.
func (t *Term) addDriverDir(record *jobstorepb.DriverDir) *driverDir {
	d := &driverDir{
		record: record, user: record.GetUser(), expires: time.Now().Add(t.DriverGrace), released: record.GetRemoving(),
	}
	t.driverDirs[path.Base(record.GetPath())] = d
	return d
}

// findDriverDir returns user's directory at dir, unless it has been given up. t.mu must be held.
func (t *Term) findDriverDir(user, dir string) (*driverDir, error) {
	if d := t.driverDirs[path.Base(dir)]; d != nil && d.user == user && !d.released && !d.removing {
		return d, nil
	}
	return nil, errcode.NotFound.Errorf("%s has no temporary directory %s", user, dir)
}

// CreateDriverDir makes a private directory for user. Asking again is harmless.
func (t *Term) CreateDriverDir(user, dir string) error {
	d, err := t.admitDriverDir(user, dir)
	if err != nil {
		return err
	}
	d.io.Lock()
	defer d.io.Unlock()
	if d.record.GetRemoving() {
		return errcode.NotFound.Errorf("the temporary directory %s has been removed", dir)
	}
	defer t.writes.take()()
	if err = t.store.CreateDriverDir(t.ctx, d.record); t.lost(err) {
		return errEnded
	}
	return err
}

func (t *Term) admitDriverDir(user, dir string) (*driverDir, error) {
	if _, err := fspath.Split(dir); err != nil {
		return nil, err
	}
	name := path.Base(dir)
	if user == "" || jobclient.DriverDirName.FindString(name) != name {
		return nil, errcode.Invalid.Errorf(
			"a driver's directory needs a user, and a name like %s", jobclient.DriverDirName)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.driverDirs[name] != nil:
		return t.findDriverDir(user, dir)
	case len(t.driverDirs) >= maxDriverDirs:
		return nil, errcode.Limit.Errorf(
			"drivers already have %d temporary directories; try again when one has ended", maxDriverDirs)
	}
	return t.addDriverDir(&jobstorepb.DriverDir{User: user, Path: dir}), nil
}

// HoldDriverDir keeps a directory until the stream breaks or the term ends.
func (t *Term) HoldDriverDir(user string, stream jobpb.JobService_HoldDriverDirServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	t.mu.Lock()
	d, err := t.findDriverDir(user, first.GetPath())
	broken := make(chan struct{})
	if err == nil {
		d.holders++
		// Recv blocks until this handler returns, so it cannot run in the handler.
		t.spawn(func() {
			defer close(broken)
			heard := lastHeartbeat(stream)
			t.mu.Lock()
			defer t.mu.Unlock()
			d.unhold(time.Now(), heard, t.DriverGrace)
		})
	}
	t.mu.Unlock()
	if err != nil {
		return err
	}
	if err := t.await(context.Background(), broken); err != nil {
		return err
	}
	return stream.SendAndClose(&jobpb.HoldDriverDirResponse{})
}

// lastHeartbeat waits for the stream to end, and returns when its last message came.
func lastHeartbeat(stream jobpb.JobService_HoldDriverDirServer) time.Time {
	for {
		heard := time.Now()
		if _, err := stream.Recv(); err != nil {
			return heard
		}
	}
}

// ReleaseDriverDir removes a directory now or, if running jobs use it, after they have ended.
func (t *Term) ReleaseDriverDir(user, dir string) error {
	t.mu.Lock()
	d, err := t.findDriverDir(user, dir)
	if err == nil {
		d.released, d.removing = true, !t.driverDirsInUse()[path.Base(dir)]
	}
	remove := err == nil && d.removing
	t.mu.Unlock()
	if remove && !t.removeDriverDir(d) {
		return errEnded
	}
	return err
}

// driverDirsInUse returns the names of the directories that running jobs use. t.mu must be held.
func (t *Term) driverDirsInUse() map[string]bool {
	used := map[string]bool{}
	for _, j := range t.jobs {
		if j.status.GetState() == jobpb.JobState_JOB_STATE_RUNNING {
			for _, name := range j.driverDirs {
				used[name] = true
			}
		}
	}
	return used
}

// sweepDriverDirs removes the directories that neither a driver nor a job needs, until the term ends.
func (t *Term) sweepDriverDirs() {
	for backoff.Sleep(t.ctx, t.DriverGrace/sweepsPerGrace) == nil {
		var due []*driverDir
		t.mu.Lock()
		now, used := time.Now(), t.driverDirsInUse()
		for name, d := range t.driverDirs {
			if !d.removing && !used[name] && d.abandoned(now) {
				d.removing, due = true, append(due, d)
			}
		}
		t.mu.Unlock()
		for _, d := range due {
			if !t.removeDriverDir(d) {
				return
			}
		}
	}
}

// removeDriverDir reports false if the term has ended, in which case the next term finishes the removal.
func (t *Term) removeDriverDir(d *driverDir) bool {
	d.io.Lock()
	defer d.io.Unlock()
	defer t.writes.take()()
	err := t.store.RemoveDriverDir(t.ctx, d.record)
	if t.lost(err) {
		return false
	}
	if err != nil {
		t.Log.Warn("cannot remove a driver's temporary directory", "path", d.record.GetPath(), "error", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.driverDirs, path.Base(d.record.GetPath()))
	return true
}
