package fsm

import (
	"cmp"
	"slices"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func (t *txn) create(req *fspb.CreateRequest) error {
	err := cmp.Or(CheckLabel("lease holder", req.Holder), checkMode(req.Mode), CheckGeometry(int(req.Replication), req.BlockSize))
	if err != nil {
		return err
	}
	found, rest, err := t.descend(t.caller, req.Path)
	if err != nil {
		return err
	}
	replaced := t.replacedLater(req)
	if len(rest) == 0 {
		if err := t.allowOverwrite(found, req.Overwrite); err != nil {
			return err
		}
		replaced = cmp.Or(replaced, found.last())
		t.retire(found)
		found, rest = found.parent(), []string{found.last().Name}
	}
	dir, name, err := t.makeRoom(found, rest, req.Parents, found.last().Mode)
	if err != nil {
		return err
	}
	file := t.newFile(dir, req.Mode, req.Replication, req.BlockSize)
	file.Temporary = req.TemporaryFor != ""
	if replaced != nil {
		t.inheritAccess(file, replaced)
	}
	t.grantLease(file, req.Holder)
	if err := t.link(dir, name, file); err != nil {
		return err
	}
	t.result.Status = t.status(file)
	return nil
}

func (t *txn) newFile(dir chain, mode uint32, replication int32, blockSize int64) *fsmpb.Inode {
	file := t.newInode(dir, mode)
	file.AccessedMs, file.Replication, file.BlockSize = t.nowMS, replication, blockSize
	return file
}

func (t *txn) allowOverwrite(c chain, overwrite bool) error {
	switch old := c.last(); {
	case old.IsDir && overwrite:
		return errIsDirectory
	case old.IsDir:
		return errExists
	case overwrite:
		return cmp.Or(t.allow(t.caller, c, write), t.allowUnlink(t.caller, c))
	default:
		return cmp.Or(t.allow(t.caller, c.parent(), write), checkClosed(old), errExists)
	}
}

func (t *txn) append(op *fsmpb.Append) error {
	req := op.Request
	if err := CheckLabel("lease holder", req.GetHolder()); err != nil {
		return err
	}
	c, err := t.resolveClosed(req.Path, write)
	if err != nil {
		return err
	}
	file := c.last()
	t.markChanged(c.parent(), file)
	t.grantLease(file, req.Holder)
	if b := t.lastClosed(file); b != nil && b.Length < file.BlockSize && !req.NewBlock {
		pipeline := slices.DeleteFunc(b.Nodes(fsmpb.Good), func(node uint64) bool { return !slices.Contains(op.Live, node) || t.draining(node) })
		if len(pipeline) >= t.writeCopies(file.Replication) {
			t.popBlock(file, b)
			t.openBlock(file, b, pipeline)
			t.offerBlock(file, b)
		}
	}
	t.putInode(file)
	t.result.Status = t.status(file)
	return nil
}

// offerBlock tells the writer of its open block.
func (t *txn) offerBlock(file *fsmpb.Inode, b *fsmpb.Block) {
	t.result.Block, t.result.Offset = b, file.Length
	t.result.RequiredCopies = int32(t.writeCopies(file.Replication))
}

func (t *txn) addBlock(op *fsmpb.AddBlock) error {
	file, err := t.leased(op.Lease)
	if err != nil {
		return err
	}
	if err := t.commitLast(file, op.Previous, op.Confirmed); err != nil {
		return err
	}
	pipeline := slices.DeleteFunc(slices.Clone(op.Pipeline), t.draining)
	if err := cmp.Or(checkBlockCount(file.Blocks+1), t.checkPipeline(file, pipeline)); err != nil {
		return err
	}
	t.meta().LastBlock++
	b := &fsmpb.Block{Id: t.meta().LastBlock, Stamp: t.nextStamp(), File: file.Id, Replication: file.Replication}
	t.openBlock(file, b, pipeline)
	t.putInode(file)
	t.offerBlock(file, b)
	return nil
}

func (t *txn) checkPipeline(file *fsmpb.Inode, pipeline []uint64) error {
	if need := t.writeCopies(file.Replication); len(pipeline) < need {
		return errcode.NoDatanodes.Errorf("the write needs %d datanodes and has %d", need, len(pipeline))
	}
	return nil
}

// commitLast closes the file's open block at the version that its writer gives.
// Its holders are its pipeline, or those of it that are confirmed, if any are.
func (t *txn) commitLast(file *fsmpb.Inode, last *fspb.Block, confirmed []string) error {
	if file.OpenBlock == 0 {
		// After abandoning a block, Hadoop's writer names the one before again.
		if last == nil || t.lastClosed(file).IsClosedAt(last) {
			return nil
		}
		return errNotLastBlock(last.Id)
	}
	if last == nil {
		return errcode.Invalid.Errorf("block %d is open, and must be committed or abandoned first", file.OpenBlock)
	}
	b, err := t.lastAt(file, last)
	if err != nil {
		return err
	}
	if last.Length < b.Length {
		return errcode.Invalid.Errorf("block %d cannot be closed at %d bytes, since %d are recorded", b.Id, last.Length, b.Length)
	}
	holders := b.Nodes(fsmpb.Good)
	if len(confirmed) > 0 {
		holders = slices.DeleteFunc(holders, func(node uint64) bool {
			return !slices.ContainsFunc(confirmed, func(id string) bool { return t.Datanode(id).GetNumber() == node })
		})
	}
	if len(holders) == 0 {
		return errcode.NoDatanodes.Errorf("no datanode of its pipeline is confirmed to hold block %d", b.Id)
	}
	b.Length = last.Length
	t.closeBlock(file, b, holders)
	return nil
}

func errNotLastBlock(id uint64) error {
	return errcode.Invalid.Errorf("block %d is not the file's open block", id)
}

// lastAt returns the file's open block, if v can be a version of it.
func (t *txn) lastAt(file *fsmpb.Inode, v *fspb.Block) (*fsmpb.Block, error) {
	if file.OpenBlock == 0 || file.OpenBlock != v.GetId() {
		return nil, errNotLastBlock(v.GetId())
	}
	b := t.mustBlock(v.Id)
	switch {
	case v.Stamp != b.Stamp:
		return nil, errcode.Fenced.Errorf("block %d has stamp %d, not %d", b.Id, b.Stamp, v.Stamp)
	case v.Length < 0 || v.Length > file.BlockSize:
		return nil, errcode.Invalid.Errorf("block %d cannot be %d bytes long in a file whose block size is %d", b.Id, v.Length, file.BlockSize)
	}
	return b, nil
}

// leasedBlock returns the file that a lease is on, and its open block.
func (t *txn) leasedBlock(lease *fspb.Lease, id uint64) (*fsmpb.Inode, *fsmpb.Block, error) {
	file, err := t.leased(lease)
	if err != nil {
		return nil, nil, err
	}
	if file.OpenBlock == 0 || file.OpenBlock != id {
		return nil, nil, errNotLastBlock(id)
	}
	return file, t.mustBlock(id), nil
}

func (t *txn) abandonBlock(req *fspb.AbandonBlockRequest) error {
	file, b, err := t.leasedBlock(req.Lease, req.BlockId)
	if err != nil {
		return err
	}
	if b.Length > 0 {
		return errcode.Invalid.Errorf("block %d cannot be abandoned, since it holds %d recorded bytes", b.Id, b.Length)
	}
	t.dropOpenBlock(file)
	t.putInode(file)
	return nil
}

func (t *txn) recordLength(req *fspb.RecordLengthRequest) error {
	file, err := t.leased(req.Lease)
	if err != nil {
		return err
	}
	b, err := t.lastAt(file, req.Last)
	if err != nil {
		return err
	}
	b.Length = max(b.Length, req.Last.Length)
	t.putBlock(b)
	return nil
}

// newStamp leaves the block alone: some writers ask for a stamp and never use it.
func (t *txn) newStamp(req *fspb.NewStampRequest) error {
	_, b, err := t.leasedBlock(req.Lease, req.BlockId)
	if err != nil {
		return err
	}
	t.result.Block, t.result.Stamp = b, t.nextStamp()
	return nil
}

func (t *txn) addPipelineNode(op *fsmpb.AddPipelineNode) error {
	_, b, err := t.leasedBlock(op.Lease, op.BlockId)
	if err != nil {
		return err
	}
	if op.Node == 0 || t.draining(op.Node) || !t.CanJoin(b, op.Node) {
		return errcode.NoDatanodes.Errorf("no other datanode can take block %d", b.Id)
	}
	// Until UpdatePipeline, recovery must still ask a node of the recorded pipeline.
	if b.On(op.Node).GetStanding() != fsmpb.Good {
		t.setStanding(b, op.Node, fsmpb.Stray)
		t.putBlock(b)
	}
	t.result.Block, t.result.Node = b, op.Node
	return nil
}

func (t *txn) updatePipeline(req *fspb.UpdatePipelineRequest) error {
	file, b, err := t.leasedBlock(req.Lease, req.BlockId)
	if err != nil {
		return err
	}
	switch {
	case req.Stamp <= b.Stamp:
		return errcode.Fenced.Errorf("block %d has stamp %d, so %d is not new", b.Id, b.Stamp, req.Stamp)
	case req.Stamp > t.meta().LastStamp:
		return errcode.Invalid.Errorf("stamp %d was never issued", req.Stamp)
	}
	var pipeline []uint64
	for _, storageID := range req.Pipeline {
		node := t.Datanode(storageID).GetNumber()
		if b.On(node) == nil || slices.Contains(pipeline, node) {
			return errcode.Invalid.Errorf("datanode %.64q is named twice, or was never chosen for block %d", storageID, b.Id)
		}
		pipeline = append(pipeline, node)
	}
	// One that began in a smaller cluster may go on as short as it was.
	if len(pipeline) < len(b.Nodes(fsmpb.Good)) {
		if err := t.checkPipeline(file, pipeline); err != nil {
			return err
		}
	}
	b.Stamp = req.Stamp
	t.setPipeline(b, pipeline)
	t.putBlock(b)
	return nil
}

func (t *txn) complete(req *fspb.CompleteRequest) error {
	file, err := t.leased(req.Lease)
	if err != nil {
		return err
	}
	if err := t.commitLast(file, req.Last, req.Confirmed); err != nil {
		return err
	}
	t.closeFile(file)
	return nil
}
