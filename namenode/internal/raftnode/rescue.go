package raftnode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/raftstore"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// rescueSurvey is how long a rescue listens for namenodes that still run.
	rescueSurvey = 2 * time.Second
	// maxClockLag is how far the clock may be behind that of the lost cluster.
	maxClockLag = time.Hour
)

// A Rescue makes a cluster of one namenode, from a backup or else from the most
// recent of some stopped namenodes. It deletes nothing: what their directories held
// is set aside within them, and all but one then join as empty. One that is cut
// short can be run again, and finds what the first found.
type Rescue struct {
	Dirs   []string
	Backup string
	Secret auth.Secret
	// Approve is told what may be lost. The directories are only read unless it returns nil.
	Approve func(warning string) error
}

// Run returns the directory that holds the new cluster.
func (r Rescue) Run(ctx context.Context) (dir string, err error) {
	var directories []*directory
	for _, dir := range r.Dirs {
		f := &directory{dir: dir}
		defer f.close()
		if !f.lacks(".") { // to lock it would make it
			if err := f.lock(); err != nil {
				return "", err
			}
		}
		if err := f.readIdentity(f.original(identityFile)); errors.Is(err, errcode.Unsupported) {
			return "", err
		}
		directories = append(directories, f)
	}
	salvages, err := r.salvage(directories)
	defer func() {
		for _, s := range salvages {
			err = errors.Join(err, s.discard())
		}
	}()
	if err != nil {
		return "", err
	}
	best, err := choose(salvages)
	if err == nil {
		err = r.vet(ctx, best)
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
	return best.home.dir, nil
}

func (r Rescue) salvage(directories []*directory) (all []*salvage, _ error) {
	for _, f := range directories {
		s, err := newSalvage(f)
		if err != nil {
			return all, err
		}
		if all = append(all, s); r.Backup != "" {
			return all, s.readBackup(r.Backup)
		}
		if err := s.readCommitted(); err != nil {
			return all, err
		}
	}
	// Logs may differ in entries that were never committed, so they come after the search for a fork.
	for _, s := range all {
		for _, other := range all {
			if err := s.checkNoFork(other); err != nil {
				return all, err
			}
		}
	}
	for _, s := range all {
		if err := s.read(logFile, s.replay); err != nil {
			return all, err
		}
	}
	return all, nil
}

func choose(all []*salvage) (*salvage, error) {
	var best *salvage
	var dirs []string
	for _, s := range all {
		switch dirs = append(dirs, s.home.dir); {
		case s.state().ClusterID() == "":
		case best != nil && best.state().ClusterID() != s.state().ClusterID():
			return nil, errcode.WrongCluster.Errorf("%s and %s belong to different clusters; name the directories of one", best.home.dir, s.home.dir)
		case best == nil || s.compare(best) > 0:
			best = s
		}
	}
	if best == nil {
		return nil, errcode.NotFound.Errorf(`no state can be read from %s; try another namenode's directory, or "tusk restore" with a backup`, strings.Join(dirs, ", "))
	}
	return best, nil
}

func (r Rescue) vet(ctx context.Context, s *salvage) error {
	cluster := s.state().ClusterID()
	if was := s.home.identity.ClusterID; was != "" && was != cluster {
		return errcode.WrongCluster.Errorf("%s belongs to cluster %s, and this state to %s; choose an empty directory", s.home.dir, was, cluster)
	}
	if time.Until(s.asOf) > maxClockLag {
		return errcode.Invalid.Errorf("the state is as of %s, which by this machine's clock is yet to come; set the clock right", s.asOf.Format(time.RFC3339))
	}
	members, err := fsm.Read(s.state(), (*fsm.View).Namenodes)
	if err != nil {
		return err
	}
	var addrs []string
	for _, m := range members {
		addrs = append(addrs, m.Addr)
	}
	ctx, cancel := context.WithTimeout(ctx, rescueSurvey)
	defer cancel()
	clusters, err := survey(ctx, r.Secret, addrs)
	if i := slices.Index(clusters, cluster); i >= 0 {
		return errcode.Exists.Errorf("namenode %s is still running at %s; stop every namenode of the cluster first", members[i].Name, addrs[i])
	}
	return err
}

func (r Rescue) warning(s *salvage) string {
	var w strings.Builder
	cluster, asOf := s.state().ClusterID(), s.asOf.Local().Format(time.RFC3339)
	if r.Backup != "" {
		fmt.Fprintf(&w, "This takes cluster %s back to %s, %s ago.\n", cluster, asOf, max(0, time.Since(s.asOf)).Round(time.Second))
		w.WriteString("Every change since then is lost:\n")
	} else {
		fmt.Fprintf(&w, "This rebuilds cluster %s from %s alone.\n", cluster, s.home.dir)
		for _, err := range s.damage {
			fmt.Fprintf(&w, "It does without what cannot be read of %v.\n", err)
		}
		fmt.Fprintf(&w, "Its last change was at %s (term %d, entry %d).\n", asOf, s.term, s.state().Applied())
		w.WriteString("A change that was never acknowledged may take effect. If other namenodes went on after that, their changes are lost:\n")
	}
	w.WriteString(`  - files and jobs made since are gone, though their blocks still take up room
  - files deleted or replaced since come back, with their blocks missing if their retention had ended
  - files appended to or truncated since keep that change as far as their last block
  - renames, permissions, quotas, and credentials issued or revoked are as they were then
No other namenode's directory can be used with it; each must join afresh.
`)
	return w.String()
}

// install makes its home the directory of a new cluster's only namenode, and empties
// the rest. Those come first, so that no old majority can run beside the new cluster.
func (s *salvage) install(directories []*directory) error {
	for _, f := range directories {
		if f.opened == nil {
			if err := f.lock(); err != nil {
				return err
			}
		}
	}
	id := identity{Format: s.state().FeatureLevel(), RaftID: rand.Text(), ClusterID: s.state().ClusterID()}
	// It records its true name and address when it starts.
	if err := s.state().BeginEra(time.Now(), &fspb.Namenode{RaftId: id.RaftID, Name: "rescued", Addr: "127.0.0.1:0"}); err != nil {
		return err
	}
	aside := "before-" + time.Now().UTC().Format("20060102-150405.000")
	var err error
	for _, f := range directories {
		if err == nil && f != s.home {
			err = f.replace(aside, func() error { return nil })
		}
	}
	if err == nil {
		err = s.home.replace(aside, func() error { return s.home.found(id, s.state()) })
	}
	if err != nil {
		return fmt.Errorf("%w; mend that, and run this command again", err)
	}
	return nil
}

// found fills an empty directory. Its log is empty, and starts after a snapshot, which
// those who join are sent. Its state is made from that at the first start.
func (f *directory) found(id identity, from *fsm.Machine) error {
	snapshots, err := raftstore.OpenSnapshots(f.dir, hclog.NewNullLogger())
	if err != nil {
		return err
	}
	_, addrCodec := raft.NewInmemTransport("")
	sink, err := snapshots.Create(raft.SnapshotVersionMax, from.Era(), foundingTerm, soleMember(id.RaftID), from.Era(), addrCodec)
	if err != nil {
		return err
	}
	if err := from.Save(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	f.identity = id
	return errors.Join(sink.Close(), f.saveIdentity(), raftstore.Create(f.path(logFile), foundingTerm, nil))
}
