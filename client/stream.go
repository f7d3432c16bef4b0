package client

import (
	"context"
	"errors"
	"io"

	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/proto/fspb"
)

// A stream reads a range of a file in order, from whichever replicas work.
type stream struct {
	file        *blockMap
	offset, end int64

	// The transfer in progress, if replica is not nil.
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
		n, err = s.pull(p)
		if err == nil {
			return n, nil
		}
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		s.file.client.blame(ctx, s.block, s.node, err)
	}
	b, err := s.file.at(ctx, s.offset)
	if err != nil {
		return 0, err
	}
	// A replica has proved itself only once it gives bytes, so each turn of the
	// caller's loop makes progress or ends.
	err = s.file.onReplica(ctx, b, func(b *fspb.LocatedBlock, node *fspb.Datanode) (err error) {
		if err = s.connect(ctx, b, node); err == nil {
			n, err = s.pull(p)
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
		// Only the namenode can tell an append from a truncation and an append.
		if _, err = s.file.fetch(ctx, s.offset); err != nil {
			s.disconnect()
		}
	}
	return err
}

// pull returns some bytes of the transfer in progress, or else an error.
func (s *stream) pull(p []byte) (int, error) {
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
		_ = s.replica.Close() // all that was taken from it has been verified
		s.replica = nil
	}
}

func (c *Client) transfers() *datatransfer.Client {
	return &datatransfer.Client{Name: "tusk-" + c.user, Secret: c.secret, Pool: c.datanodes}
}
