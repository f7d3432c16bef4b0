package fsm

import (
	"iter"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// ErrRecovering refuses a file that is being closed for its last writer.
var ErrRecovering = errcode.Recovering.Errorf("the file is being closed for its last writer; try again shortly")

// Leases returns one page of the files that have a writer, after the given one.
func (v *View) Leases(after uint64) []*fspb.Lease {
	var page []*fspb.Lease
	for k, l := range leases.Scan(v.tx, nil, kvstore.IDs(after+1)) {
		if page = append(page, &fspb.Lease{FileId: k.ID(), Holder: l.Holder}); len(page) == pageSize {
			break
		}
	}
	return page
}

// LeaseAt returns the lease on the file at path, or nil.
func (v *View) LeaseAt(who *fsmpb.Caller, path string) *fspb.Lease {
	c, err := v.resolve(who, path)
	if err != nil || c.last().Holder == "" {
		return nil
	}
	return &fspb.Lease{FileId: c.last().Id, Holder: c.last().Holder}
}

// CountLeases returns the number of open files, or limit if that is less.
func (v *View) CountLeases(limit int) (count int) {
	for range leases.Scan(v.tx, nil, nil) {
		if count++; count == limit {
			break
		}
	}
	return count
}

// HoldsLease reports whether the caller is the writer of a file that has a path.
func (v *View) HoldsLease(who *fsmpb.Caller, lease *fspb.Lease) bool {
	c, err := v.ascend(lease.GetFileId())
	return err == nil && checkLease(who, c.last(), lease) == nil
}

// OpenBlock returns the open block of the file that a lease is on, or nil.
func (v *View) OpenBlock(lease *fspb.Lease) *fsmpb.Block {
	file := v.inode(lease.GetFileId())
	if file.GetOpenBlock() == 0 || file.Holder == "" || file.Holder != lease.Holder {
		return nil
	}
	return v.mustBlock(file.OpenBlock)
}

// Recoveries yields the files that await recovery.
func (v *View) Recoveries() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for k := range recoveries.Scan(v.tx, nil, nil) {
			if !yield(k.ID()) {
				return
			}
		}
	}
}

// RecoveringBlock returns the open block of a file that awaits recovery, or nil.
func (v *View) RecoveringBlock(id uint64) *fsmpb.Block {
	file := v.inode(id)
	if !file.GetRecovering() {
		return nil
	}
	return v.mustBlock(file.OpenBlock)
}

func checkClosed(file *fsmpb.Inode) error {
	switch {
	case file.Recovering:
		return ErrRecovering
	case file.Holder != "":
		return errcode.Leased.Errorf("the file is being written by %s", file.Holder)
	}
	return nil
}

// resolveClosed follows the path of a file that must not be open.
func (t *txn) resolveClosed(path string, need access) (chain, error) {
	c, err := t.resolveFile(t.caller, path, need)
	if err != nil {
		return nil, err
	}
	return c, checkClosed(c.last())
}

// leased returns the file that a lease is on, if the lease still holds.
func (t *txn) leased(lease *fspb.Lease) (*fsmpb.Inode, error) {
	c, err := t.ascend(lease.GetFileId())
	if err != nil {
		return nil, err
	}
	return c.last(), checkLease(t.caller, c.last(), lease)
}

func checkLease(who *fsmpb.Caller, file *fsmpb.Inode, lease *fspb.Lease) error {
	switch {
	case file.Holder == "" || file.Holder != lease.Holder:
		return errcode.LeaseLost.Errorf("the file was closed, or taken from this writer for recovery")
	case who != nil && who.User != file.Writer:
		// A holder is no secret: refusals name it. The leader's own commands have no caller.
		return errcode.Permission.Errorf("Permission denied: user=%s did not open the file", who.User)
	}
	return nil
}

func (t *txn) grantLease(file *fsmpb.Inode, holder string) {
	file.Holder, file.Writer = holder, t.caller.GetUser()
	leases.Put(t.tx, kvstore.IDs(file.Id), &fsmpb.Lease{Holder: holder})
}

// closeFile stores a file, which has no open block, as closed.
func (t *txn) closeFile(file *fsmpb.Inode) {
	if file.Recovering {
		recoveries.Delete(t.tx, kvstore.IDs(file.Id))
	} else {
		leases.Delete(t.tx, kvstore.IDs(file.Id))
	}
	file.Holder, file.Writer, file.Recovering, file.ModifiedMs = "", "", false, t.nowMS
	file.Temporary = false
	t.putInode(file)
}

// seize takes a file from any writer, and closes it unless its last block needs
// recovery first.
func (t *txn) seize(file *fsmpb.Inode) {
	if file.OpenBlock == 0 {
		t.closeFile(file)
		return
	}
	leases.Delete(t.tx, kvstore.IDs(file.Id))
	recoveries.Put(t.tx, kvstore.IDs(file.Id), &fsmpb.Ref{})
	file.Holder, file.Writer, file.Recovering = "", "", true
	t.putInode(file)
	t.changes.Recoveries = append(t.changes.Recoveries, file.Id)
}

func (t *txn) recoverLease(req *fspb.RecoverLeaseRequest) error {
	c, err := t.resolveFile(t.caller, req.Path, write)
	if err != nil {
		return err
	}
	file := c.last()
	if file.Holder != "" {
		t.seize(file)
	}
	t.result.Status, t.result.Closed = t.status(file), !file.IsOpen()
	return nil
}

// expireLease closes a file for its writer. A retained file is closed too, so that
// it has all its synced bytes if it is undeleted.
func (t *txn) expireLease(lease *fspb.Lease) error {
	c, err := t.ascendKept(lease.GetFileId())
	if err != nil {
		return err
	}
	file := c.last()
	if err := checkLease(t.caller, file, lease); err != nil {
		return err
	}
	if file.Temporary && !file.Retained {
		t.discard(t.unlink(c))
	} else {
		t.seize(file)
	}
	return nil
}

func (t *txn) beginRecovery(op *fsmpb.BeginRecovery) error {
	b := t.RecoveringBlock(op.FileId)
	if b == nil {
		return errcode.NotFound.Errorf("file %d does not await recovery", op.FileId)
	}
	b.RecoveryStamp = t.nextStamp()
	t.putBlock(b)
	t.result.Block = b
	return nil
}

func (t *txn) finishRecovery(op *fsmpb.FinishRecovery) error {
	agreed := op.Block
	b := t.Block(agreed.GetId())
	switch {
	case b.GetRecoveryStamp() == 0 || b.RecoveryStamp != agreed.Stamp:
		return errcode.Fenced.Errorf("the recovery of block %d under stamp %d has been superseded", agreed.GetId(), agreed.GetStamp())
	case agreed.Length < b.Length || b.Truncating && agreed.Length != b.Length:
		return errcode.Invalid.Errorf("block %d cannot be recovered at %d bytes, since %d are recorded", b.Id, agreed.Length, b.Length)
	case agreed.Length > 0 && len(op.Nodes)+len(op.Damaged) == 0:
		return errcode.NoDatanodes.Errorf("no datanode finished the recovery of block %d", b.Id)
	}
	file := t.mustInode(b.File)
	if len(op.Nodes) > 0 {
		b.Stamp, b.Length = agreed.Stamp, agreed.Length
	}
	for _, node := range op.Damaged {
		t.setStanding(b, node, fsmpb.Corrupt)
	}
	t.closeBlock(file, b, op.Nodes)
	t.closeFile(file)
	return nil
}
