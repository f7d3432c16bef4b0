package fsm

import (
	"fmt"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// The empty file that marks a job's output. Its geometry is Hadoop's default.
const (
	successReplication = 3
	successBlockSize   = 128 << 20
)

// resolveMovable follows the path of a directory that a command empties or moves.
func (t *txn) resolveMovable(what, path string) (chain, error) {
	c, err := t.resolveDir(t.caller, path, read|write|execute)
	if err == nil {
		err = t.allowUnlink(t.caller, c)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return c, nil
}

func (t *txn) commitTask(req *fspb.CommitTaskRequest) error {
	if err := t.CheckEpoch(req.Epoch); err != nil {
		return err
	}
	if jobRecords.Get(t.tx, kvstore.Key(req.Record.GetKey())) != nil {
		return errcode.Exists.Errorf("another attempt at the task has been committed")
	}
	attempt, err := t.resolveMovable("the attempt's folder", req.AttemptDir)
	if err != nil {
		return err
	}
	staged, err := t.resolveMovable("the staged output", req.StagedDir)
	if err != nil {
		return err
	}
	if attempt.passes(staged.last()) || staged.passes(attempt.last()) {
		return errcode.Invalid.Errorf("the attempt's folder and the staged output lie within one another")
	}
	budget := maxTaskEntries
	if err := t.checkFinished(attempt.last(), &budget); err != nil {
		return err
	}
	if err := t.merge(attempt, staged); err != nil {
		return err
	}
	return t.putRecords(req.Record)
}

// checkFinished checks that a tree has no open file, and no more entries than
// the budget.
func (t *txn) checkFinished(dir *fsmpb.Inode, budget *int) error {
	page, more := t.children(dir.Id, "", *budget)
	if more {
		return errcode.Limit.Errorf("a task may write at most %d files and folders", maxTaskEntries)
	}
	*budget -= len(page)
	for _, n := range page {
		if n.IsOpen() {
			return errcode.Leased.Errorf("the task left %s open", n.Name)
		}
		if err := t.checkFinished(n, budget); err != nil {
			return err
		}
	}
	return nil
}

// merge moves the entries of one directory into another, and removes it. Folders
// that both have are merged in turn, so that tasks can share a partition.
func (t *txn) merge(from, into chain) error {
	for _, c := range []chain{from, into} {
		if err := t.allow(t.caller, c, write|execute); err != nil {
			return err
		}
	}
	page, _ := t.children(from.last().Id, "", maxTaskEntries)
	for _, n := range page {
		var err error
		switch taken := t.child(into.last(), n.Name); {
		case taken == nil:
			err = t.link(into, n.Name, t.unlink(from.with(n)))
		case taken.IsDir && n.IsDir:
			err = t.merge(from.with(n), into.with(taken))
		default:
			err = errcode.Invalid.Errorf("another task has written %s already", into.with(taken))
		}
		if err != nil {
			return err
		}
	}
	t.deleteInode(t.unlink(from))
	return nil
}

func (t *txn) publishOutput(req *fspb.PublishOutputRequest) error {
	if err := t.CheckEpoch(req.Epoch); err != nil {
		return err
	}
	staged, err := t.resolveMovable("the staged output", req.StagedDir)
	if err != nil {
		return err
	}
	found, rest, err := t.descend(t.caller, req.Output)
	if err != nil {
		return err
	}
	exists := len(rest) == 0
	if found.passes(staged.last()) || exists && staged.passes(found.last()) {
		return errcode.Invalid.Errorf("the output and the staged output lie within one another")
	}
	if exists {
		if !req.Overwrite {
			return errcode.Exists.Errorf("the output exists already")
		}
		if err := t.replaceOutput(found, staged.last()); err != nil {
			return err
		}
		found, rest = found.parent(), []string{found.last().Name}
	}
	if t.child(staged.last(), fspath.SuccessName) == nil {
		if err := t.link(staged, fspath.SuccessName, t.newFile(staged, 0o644, successReplication, successBlockSize)); err != nil {
			return err
		}
	}
	dir, name, err := t.makeRoom(found, rest, true, 0o755)
	if err != nil {
		return err
	}
	if err := t.link(dir, name, t.unlink(staged)); err != nil {
		return err
	}
	if t.reached(feature.Level2) {
		staged.last().PublishedIndex = t.index
	}
	return t.putRecords(req.Record)
}
