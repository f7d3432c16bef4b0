package datatransfer

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/hadooppb"
)

// The seqnos of acks that answer no packet.
const (
	// Failure is the seqno of an ack that ends a pipeline.
	Failure = -2
	// Pulse is the seqno of a sign of life.
	Pulse = -3
)

const (
	maxAck    = 4096
	maxReason = 1024
)

// An Ack is the answer to a packet of a node and of those after it.
type Ack struct {
	Seqno int64
	// Good counts the nodes, from the sender on, that have no fault.
	Good int
	// Err, if not nil, is the fault of the node that follows them.
	Err error
}

// The fields of an ack.
const (
	ackSeqnoField protowire.Number = 1
	statusField   protowire.Number = 2
	reasonField   protowire.Number = 1000
)

// Append appends the ack's frame to b.
func (a Ack) Append(b []byte) []byte {
	var scratch [64]byte
	m := appendVarint(scratch[:0], ackSeqnoField, protowire.EncodeZigZag(a.Seqno))
	for range a.Good {
		m = appendVarint(m, statusField, uint64(hadooppb.Status_STATUS_SUCCESS))
	}
	if a.Err != nil {
		reason := a.Err.Error()
		m = appendVarint(m, statusField, uint64(statusOf(a.Err)))
		m = protowire.AppendString(protowire.AppendTag(m, reasonField, protowire.BytesType), reason[:min(len(reason), maxReason)])
	}
	return protowire.AppendBytes(b, m)
}

// ReadAck returns the next ack that is not a pulse. A failure to read one is
// returned as an ack that blames the peer.
func (c *Conn) ReadAck() Ack {
	for {
		a, err := c.readAck()
		if err != nil {
			return Ack{Seqno: Failure, Err: hungUp(err)}
		}
		if a.Seqno != Pulse {
			return a
		}
	}
}

func (c *Conn) readAck() (Ack, error) {
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return Ack{}, err
	}
	if size > maxAck {
		return Ack{}, errcode.Limit.Errorf("an ack of %d bytes is past the limit of %d", size, maxAck)
	}
	b, err := c.in.Peek(int(size))
	if err != nil {
		return Ack{}, err
	}
	a := Ack{Seqno: Failure}
	var reason []byte
	status := hadooppb.Status_STATUS_SUCCESS
	ok := eachField(b, func(field protowire.Number, v uint64, bytes []byte) {
		switch {
		case field == ackSeqnoField:
			a.Seqno = protowire.DecodeZigZag(v)
		case field == reasonField:
			reason = bytes
		case field != statusField || status != hadooppb.Status_STATUS_SUCCESS:
		case v == uint64(hadooppb.Status_STATUS_SUCCESS):
			a.Good++
		default:
			status = hadooppb.Status(v)
		}
	})
	if !ok {
		return Ack{}, errcode.Invalid.Errorf("malformed ack")
	}
	if status != hadooppb.Status_STATUS_SUCCESS {
		a.Err = errorOf(status, "", string(reason))
	}
	_, err = c.in.Discard(len(b))
	return a, err
}
