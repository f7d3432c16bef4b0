// Package restore rebuilds a cluster that has lost its Raft quorum as a cluster of one namenode,
// either from a backup ("tusk restore") or from the most recent of some stopped namenodes'
// directories ("tusk recover").
//
// Nothing is deleted: each directory's old files are moved into a subdirectory, and every namenode
// but one then joins the new cluster as an empty member. A recovery that is interrupted can be run
// again, and reads the same files as the first run did.
package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/datadir"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftnode"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// probeTimeout is how long to wait for an answer from namenodes that may still be running.
	probeTimeout = 2 * time.Second
	// maxClockLag is how far this machine's clock may be behind the time of the recovered state.
	maxClockLag = time.Hour
)

// A Recovery describes one restore or disaster recovery.
type Recovery struct {
	Dirs   []string
	Backup string
	Secret auth.Secret
	// Approve is given a description of what may be lost. The directories are not modified unless it
	// returns nil.
	Approve func(warning string) error
}

// A directory is one of the namenode directories that a Recovery was given.
type directory struct {
	datadir.Dir
	clusterID string    // from the identity file, if that could be read
	locked    io.Closer // nil until the directory is locked
}

// lock locks the directory unless it is already locked, and creates it if it is missing.
func (d *directory) lock() error {
	if d.locked != nil {
		return nil
	}
	lock, err := durable.LockDir(string(d.Dir))
	if err == nil {
		d.locked = lock
	}
	return err
}

func (d *directory) unlock() {
	if d.locked != nil {
		_ = d.locked.Close() // the lock holds no data, so an error loses nothing
	}
}

// Run performs the recovery, and returns the directory that holds the new cluster.
func (r Recovery) Run(ctx context.Context) (dir string, err error) {
	var directories []*directory
	for _, dir := range r.Dirs {
		d := &directory{Dir: datadir.Dir(dir)}
		defer d.unlock()
		if !d.Lacks(".") { // locking a missing directory would create it
			if err := d.lock(); err != nil {
				return "", err
			}
		}
		id, err := d.ReadIdentity() // a missing or corrupt identity does not prevent recovery
		if errors.Is(err, errcode.Unsupported) {
			return "", err
		}
		d.clusterID = id.ClusterID
		directories = append(directories, d)
	}
	candidates, err := r.loadCandidates(directories)
	defer func() {
		for _, c := range candidates {
			err = errors.Join(err, c.discard())
		}
	}()
	if err != nil {
		return "", err
	}
	best, err := choose(candidates)
	if err == nil {
		err = r.checkSafe(ctx, best)
	}
	if err == nil {
		err = r.Approve(r.warning(best))
	}
	if err == nil {
		err = best.install(directories)
	}
	if err != nil {
		return "", err
	}
	return string(best.home.Dir), nil
}

// loadCandidates reads a state from the backup, or else from each directory. It returns the
// candidates that it made even after an error, so that the caller can discard them.
func (r Recovery) loadCandidates(directories []*directory) (all []*candidate, _ error) {
	for _, d := range directories {
		c, err := newCandidate(d)
		if err != nil {
			return all, err
		}
		if all = append(all, c); r.Backup != "" {
			return all, c.readBackup(r.Backup)
		}
		if err := c.readCommitted(); err != nil {
			return all, err
		}
	}
	// Look for a fork before replaying the logs, because logs may legitimately differ in entries that
	// were never committed.
	for _, c := range all {
		for _, other := range all {
			if err := c.checkNoFork(other); err != nil {
				return all, err
			}
		}
	}
	for _, c := range all {
		if err := c.read(datadir.LogFile, c.replay); err != nil {
			return all, err
		}
	}
	return all, nil
}

// choose returns the candidate with the most recent state, from which the recovered cluster will
// start. It fails if two candidates' states belong to different clusters.
func choose(all []*candidate) (*candidate, error) {
	var best *candidate
	var dirs []string
	for _, c := range all {
		switch dirs = append(dirs, string(c.home.Dir)); {
		case c.state.ClusterID() == "":
		case best != nil && best.state.ClusterID() != c.state.ClusterID():
			return nil, errcode.WrongCluster.Errorf("%s and %s belong to different clusters; name the directories of one",
				best.home.Dir, c.home.Dir)
		case best == nil || c.compare(best) > 0:
			best = c
		}
	}
	if best == nil {
		return nil, errcode.NotFound.Errorf(`no state can be read from %s; `+
			`try another namenode's directory, or "tusk restore" with a backup`, strings.Join(dirs, ", "))
	}
	return best, nil
}

// checkSafe fails if the chosen state's directory belongs to another cluster, if this machine's
// clock is behind the state, or if a namenode of the cluster is still running.
func (r Recovery) checkSafe(ctx context.Context, c *candidate) error {
	cluster := c.state.ClusterID()
	if was := c.home.clusterID; was != "" && was != cluster {
		return errcode.WrongCluster.Errorf("%s belongs to cluster %s, and this state to %s; choose an empty directory",
			c.home.Dir, was, cluster)
	}
	if time.Until(c.asOf) > maxClockLag {
		return errcode.Invalid.Errorf("the state is as of %s, which by this machine's clock is yet to come; "+
			"set the clock right", c.asOf.Format(time.RFC3339))
	}
	members, err := fsm.Read(c.state, (*fsm.View).Namenodes)
	if err != nil {
		return err
	}
	var addrs []string
	for _, m := range members {
		addrs = append(addrs, m.Addr)
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	clusters, err := raftnode.ClusterIDsAt(ctx, r.Secret, addrs)
	if i := slices.Index(clusters, cluster); i >= 0 {
		return errcode.Exists.Errorf("namenode %s is still running at %s; stop every namenode of the cluster first",
			members[i].Name, addrs[i])
	}
	return err
}

func (r Recovery) warning(c *candidate) string {
	var w strings.Builder
	cluster, asOf := c.state.ClusterID(), c.asOf.Local().Format(time.RFC3339)
	if r.Backup != "" {
		fmt.Fprintf(&w, "This takes cluster %s back to %s, %s ago.\n",
			cluster, asOf, max(0, time.Since(c.asOf)).Round(time.Second))
		w.WriteString("Every change since then is lost:\n")
	} else {
		fmt.Fprintf(&w, "This rebuilds cluster %s from %s alone.\n", cluster, c.home.Dir)
		for _, err := range c.skipped {
			fmt.Fprintf(&w, "It does without what cannot be read of %v.\n", err)
		}
		fmt.Fprintf(&w, "Its last change was at %s (term %d, entry %d).\n", asOf, c.term, c.state.Applied())
		w.WriteString("A change that was never acknowledged may take effect. " +
			"If other namenodes went on after that, their changes are lost:\n")
	}
	w.WriteString(`  - files and jobs made since are gone, though their blocks still take up room
  - files deleted or replaced since come back, with their blocks missing if their retention had ended
  - files appended to or truncated since keep that change as far as their last block
  - renames, permissions, groups and quotas are as they were then
  - revocations are forgotten, so each user's credential is suspended until "tusk user reinstate",
    and delegation tokens and console sessions end
No other namenode's directory can be used with it; each must join afresh.
`)
	return w.String()
}

// install makes the candidate's directory that of a new cluster's only namenode, and empties the
// other directories. The others are emptied first, so that a majority of the old cluster can never
// run beside the new one.
func (c *candidate) install(directories []*directory) error {
	for _, d := range directories {
		if err := d.lock(); err != nil {
			return err
		}
	}
	id := datadir.Identity{Format: c.state.FeatureLevel(), RaftID: rand.Text(), ClusterID: c.state.ClusterID()}
	// The new cluster's only namenode gets a placeholder name and address. It records its real ones when it starts.
	founder := &fspb.Namenode{RaftId: id.RaftID, Name: "rescued", Addr: "127.0.0.1:0"}
	if err := c.state.BeginRestoreEpoch(time.Now(), founder); err != nil {
		return err
	}
	aside := "before-" + time.Now().UTC().Format("20060102-150405.000")
	var err error
	for _, d := range directories {
		if err == nil && d != c.home {
			err = d.Replace(aside, func() error { return nil })
		}
	}
	if err == nil {
		err = c.home.Replace(aside, func() error { return raftnode.BootstrapFrom(c.state, c.home.Dir, id) })
	}
	if err != nil {
		return fmt.Errorf("%w; fix that, and run this command again", err)
	}
	return nil
}
