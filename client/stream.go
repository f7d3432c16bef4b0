package client

import (
	"context"
	"errors"
	"io"

	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
)

// A stream reads a range of a file sequentially, switching to another replica when one fails.
type stream struct {
	file        *blockMap
	offset, end int64

	// The block transfer in progress, with its block and its datanode. There is none if replica is nil.
	replica *datatransfer.Reader
	block   *fspb.LocatedBlock
	node    *fspb.Datanode
}

func (s *stream) read(ctx context.Context, p []byte) (n int, err error) {
	if s.offset >= s.end {
		return 0, io.EOF
	}
	if len(p) == 0 {
		return 0, nil
	}
	if s.replica != nil {
		n, err = s.readReplica(p)
		if err == nil {
			return n, nil
		}
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		s.file.client.recordFailure(ctx, s.block, s.node, err)
	}
	b, err := s.file.at(ctx, s.offset)
	if err != nil {
		return 0, err
	}
	// Count a replica as working only once it has returned bytes, not when it accepts the connection.
	// Otherwise a replica that always fails after connecting would be retried forever.
	err = s.file.onReplica(ctx, b, func(b *fspb.LocatedBlock, node *fspb.Datanode) (err error) {
		if err = s.connect(ctx, b, node); err == nil {
			n, err = s.readReplica(p)
		}
		return err
	})
	return n, err
}

func (s *stream) connect(ctx context.Context, b *fspb.LocatedBlock, node *fspb.Datanode) (err error) {
	length := min(s.end, s.file.end(b)) - s.offset
	if length <= 0 {
		return errTruncated
	}
	s.block, s.node = b, node
	s.replica, err = s.file.client.transfers().Read(ctx, node, b, s.offset-b.GetOffset(), length)
	if err == nil && s.replica.Restamped() {
		// A later generation stamp may mean an append, which is harmless, or a truncation followed by an
		// append. Only the namenode knows which.
		if _, err = s.file.fetch(ctx, s.offset); err != nil {
			s.disconnect()
		}
	}
	return err
}

// readReplica reads at least one byte from the current replica, or returns an error. It disconnects at the
// end of the block's range.
func (s *stream) readReplica(p []byte) (int, error) {
	n, err := io.ReadAtLeast(s.replica, p, 1)
	s.offset += int64(n)
	if err != nil || s.offset == min(s.end, s.file.end(s.block)) {
		s.disconnect()
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (s *stream) disconnect() {
	if s.replica != nil {
		_ = s.replica.Close() // the error is irrelevant: every byte read has been verified
		s.replica = nil
	}
}

func (c *Client) transfers() *datatransfer.Client {
	return &datatransfer.Client{Name: "tusk-" + c.user, Secret: c.secret, Pool: c.datanodes}
}
