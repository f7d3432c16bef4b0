package datatransfer

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// A NodeError is a failure attributed to one datanode.
type NodeError struct {
	Node *fspb.Datanode
	Err  error
}

func (e *NodeError) Error() string {
	return fmt.Sprintf("datanode %s at %s: %v", cmp.Or(e.Node.GetName(), e.Node.GetStorageId()), e.Node.GetAddr(), e.Err)
}

func (e *NodeError) Unwrap() error { return e.Err }

// NewReply returns the reply that reports err, or success if err is nil. If err is a *NodeError, the reply
// names that datanode as the failed one (Hadoop's firstBadLink).
func NewReply(err error) *hadooppb.Reply {
	// Set BadNode even when it is empty: the colinmarc/hdfs client blocks on a reply shorter than five bytes.
	r := &hadooppb.Reply{Status: statusOf(err).Enum(), BadNode: new("")}
	if e, ok := errors.AsType[*NodeError](err); ok {
		r.BadNode, err = new(e.Node.GetAddr()), e.Err
	}
	if err != nil {
		r.Message, r.Kind = new(err.Error()), new(string(errcode.KindOf(err)))
	}
	return r
}

// readReply waits for the reply of nodes[0], skipping keepalives. Its error is a *NodeError for whichever of
// nodes the reply names, or else for nodes[0].
func (c *Conn) readReply(nodes []*fspb.Datanode) (*hadooppb.Reply, error) {
	for {
		r := new(hadooppb.Reply)
		if err := c.ReadMessage(r); err != nil {
			return nil, &NodeError{nodes[0], err}
		}
		switch r.GetStatus() {
		case hadooppb.Status_STATUS_SUCCESS:
			return r, nil
		case hadooppb.Status_STATUS_IN_PROGRESS:
			continue
		}
		failed := nodes[0]
		for _, node := range nodes[1:] {
			if node.GetAddr() == r.GetBadNode() {
				failed = node
			}
		}
		return nil, &NodeError{failed, errorOf(r.GetStatus(), errcode.Kind(r.GetKind()), r.GetMessage())}
	}
}

func statusOf(err error) hadooppb.Status {
	switch errcode.KindOf(err) {
	case "":
		return hadooppb.Status_STATUS_SUCCESS
	case errcode.Corrupt:
		return hadooppb.Status_STATUS_BAD_CHECKSUM
	case errcode.Unauthenticated:
		return hadooppb.Status_STATUS_BAD_TOKEN
	case errcode.Unsupported:
		return hadooppb.Status_STATUS_UNSUPPORTED
	}
	return hadooppb.Status_STATUS_ERROR
}

func errorOf(status hadooppb.Status, kind errcode.Kind, message string) error {
	return &errcode.Error{Kind: cmp.Or(kind, errcode.Unavailable), Message: cmp.Or(message, fmt.Sprintf(
		"failed with status %d", status))}
}
