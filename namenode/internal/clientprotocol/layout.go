package clientprotocol

import (
	"context"
	"math"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

const (
	// layoutsAtOnce is how many files of a listing are located together.
	layoutsAtOnce = 16
	// maxListedBlocks ends a page of a listing early, as HDFS does.
	maxListedBlocks = 1000
)

func describeBlock(b *fspb.LocatedBlock) *hadooppb.LocatedBlock {
	nodes, corrupt := b.Nodes, len(b.Nodes) == 0 && len(b.CorruptNodes) > 0
	if corrupt {
		nodes = b.CorruptNodes
	}
	located := &hadooppb.LocatedBlock{
		Block: datatransfer.DescribeBlock(b.ClusterId, b.Block), Offset: &b.Offset, Token: datatransfer.DescribeToken(b.Token), Corrupt: &corrupt,
	}
	for _, n := range nodes {
		addToPipeline(located, datatransfer.DescribeNode(n))
	}
	return located
}

func addToPipeline(b *hadooppb.LocatedBlock, n *hadooppb.Datanode) {
	b.Nodes, b.StorageIds = append(b.Nodes, n), append(b.StorageIds, n.GetId().GetUuid())
}

func endOf(b *fspb.LocatedBlock) int64 { return b.Offset + b.Block.GetLength() }

// describeLayout describes the range from start to end of a file, given blocks
// that cover it and end with the file's last. Even an empty range has a block,
// and a range that touches an open block has that, since the reader may know of
// none of its bytes.
func describeLayout(file *fspb.FileStatus, blocks []*fspb.LocatedBlock, start, end int64) *hadooppb.Layout {
	layout := &hadooppb.Layout{Length: &file.Length, Open: &file.Open, LastClosed: new(true)}
	for _, b := range blocks {
		if b.Open && b.Offset <= end || start < endOf(b) && (b.Offset < end || b.Offset <= start) {
			layout.Blocks = append(layout.Blocks, describeBlock(b))
		}
	}
	if len(blocks) > 0 {
		last := blocks[len(blocks)-1]
		if layout.Last = describeBlock(last); last.Open {
			layout.Length, layout.LastClosed = &last.Offset, new(false)
		}
	}
	return layout
}

// layout describes length bytes of a file, from where first says.
func (d *Door) layout(ctx context.Context, first *fspb.LocateRequest, length int64) (*hadooppb.Layout, error) {
	if first.Offset < 0 || length < 0 {
		return nil, errcode.Invalid.Errorf("no file has %d bytes at offset %d", length, first.Offset)
	}
	start, end := first.Offset, first.Offset+min(length, math.MaxInt64-first.Offset)
	var blocks []*fspb.LocatedBlock
	for req := first; ; {
		resp, err := d.namespace.Locate(ctx, req)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, resp.Blocks...)
		file, next := resp.Status, resp.Status.Length-1 // where the last block is
		if n := len(resp.Blocks); n > 0 {
			reached := endOf(resp.Blocks[n-1])
			if reached >= file.Length {
				return describeLayout(file, blocks, start, end), nil
			}
			if reached < end {
				next = reached
			}
		} else if req != first || next < 0 {
			return describeLayout(file, blocks, start, end), nil
		}
		req = &fspb.LocateRequest{FileId: file.Id, Offset: next}
	}
}

func (d *Door) Locate(ctx context.Context, req *hadooppb.LocateRequest) (*hadooppb.LocateReply, error) {
	layout, err := d.layout(ctx, &fspb.LocateRequest{Path: compat.CleanPath(req.GetPath()), Offset: req.GetOffset()}, req.GetLength())
	return &hadooppb.LocateReply{Layout: layout}, err
}

func (d *Door) statWithLayout(ctx context.Context, req *hadooppb.PathRequest) (*hadooppb.StatusReply, error) {
	reply, err := d.Stat(ctx, req)
	if file := reply.GetStatus(); file.GetType() == hadooppb.FileType_FILE_TYPE_FILE {
		file.Layout, err = d.layout(ctx, &fspb.LocateRequest{FileId: file.GetId()}, math.MaxInt64)
	}
	return reply, err
}

// addLayouts gives each file of a page its blocks, and cuts the page short if
// those are many.
func (d *Door) addLayouts(ctx context.Context, page *hadooppb.ListReply_Page) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(layoutsAtOnce)
	var blocks int64
	for i, entry := range page.Entries {
		if blocks >= maxListedBlocks {
			page.Entries, page.Remaining = page.Entries[:i], new(uint32(1))
			break
		}
		if entry.GetType() != hadooppb.FileType_FILE_TYPE_FILE {
			continue
		}
		blocks += 1 + entry.GetLength()/entry.GetBlockSize()
		group.Go(func() (err error) {
			entry.Layout, err = d.layout(ctx, &fspb.LocateRequest{FileId: entry.GetId()}, math.MaxInt64)
			switch errcode.KindOf(err) {
			case errcode.Permission, errcode.NotFound, errcode.NoDatanodes:
				// One file must not fail the listing. Opening it gives the reason.
				entry.Layout, err = unknownLayout(entry.GetLength()), nil
			}
			return err
		})
	}
	return group.Wait()
}

// unknownLayout covers a file with one block that is nowhere.
func unknownLayout(length int64) *hadooppb.Layout {
	return describeLayout(&fspb.FileStatus{Length: length}, []*fspb.LocatedBlock{{Block: &fspb.Block{Length: length}}}, 0, length)
}

func (d *Door) reportBadBlocks(ctx context.Context, req *hadooppb.BadBlocksRequest) (*hadooppb.Empty, error) {
	for _, b := range req.Blocks {
		for _, id := range storageIDs(b.Nodes) {
			if _, err := d.namespace.ReportBadReplica(ctx, &fspb.ReportBadReplicaRequest{Block: datatransfer.ParseBlock(b.Block), StorageId: id}); err != nil {
				return nil, err
			}
		}
	}
	return &hadooppb.Empty{}, nil
}

func storageIDs(nodes []*hadooppb.Datanode) []string {
	ids := make([]string, len(nodes))
	for i, n := range nodes {
		ids[i] = n.GetId().GetUuid()
	}
	return ids
}
