package ipc

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/proto/hadooppb"
)

const (
	magic   = "hrpc"
	version = 9

	authNone = 0
	authSasl = 0xdf
)

// The reserved call IDs, for frames that are not calls.
const (
	connectionID   = -1 // a reply that is about the whole connection
	introductionID = -3
	pingID         = -4
	saslID         = -33
)

// A frame is one length-prefixed group of protobuf messages from a client. The call ID in its
// header determines which of the other fields is set.
type frame struct {
	*hadooppb.CallHeader
	introduction *hadooppb.Introduction
	sasl         *hadooppb.Sasl
	method       *hadooppb.Method
	request      []byte // the encoded argument of method
}

// parseFrame parses the bytes after a frame's length. The result refers to b, rather than copying it.
func parseFrame(b []byte) (frame, error) {
	f := frame{CallHeader: new(hadooppb.CallHeader)}
	b, err := consume(b, f.CallHeader)
	switch id := f.GetId(); {
	case err != nil, id == pingID:
	case id == introductionID:
		f.introduction = new(hadooppb.Introduction)
		b, err = consume(b, f.introduction)
	case id == saslID:
		f.sasl = new(hadooppb.Sasl)
		b, err = consume(b, f.sasl)
	case id < 0:
		err = fmt.Errorf("%d is not a call's ID", id)
	default:
		f.method = new(hadooppb.Method)
		if b, err = consume(b, f.method); err == nil {
			f.request, b, err = cut(b)
		}
	}
	if err == nil && len(b) > 0 {
		err = fmt.Errorf("%d bytes follow its last message", len(b))
	}
	if err != nil {
		return frame{}, badFrame("a frame is malformed: %v", err)
	}
	return f, nil
}

func cut(b []byte) (message, rest []byte, err error) {
	message, n := protowire.ConsumeBytes(b)
	if n < 0 {
		return nil, nil, protowire.ParseError(n)
	}
	return message, b[n:], nil
}

func consume(b []byte, m proto.Message) (rest []byte, err error) {
	message, rest, err := cut(b)
	if err != nil {
		return nil, err
	}
	return rest, unmarshal(message, m)
}

func unmarshal(b []byte, m proto.Message) error {
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(b, m)
}

// encode returns the frame that holds the messages.
func encode(messages ...proto.Message) (b []byte, err error) {
	b = make([]byte, 4, 256)
	for _, m := range messages {
		b = protowire.AppendVarint(b, uint64(proto.Size(m)))
		if b, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(b, m); err != nil {
			return nil, err
		}
	}
	binary.BigEndian.PutUint32(b, uint32(len(b)-4))
	return b, nil
}

// A protocolError is a failed call as the reply header reports it: an exception, and the RPC error code.
type protocolError struct {
	*compat.Exception
	cause hadooppb.Cause
}

func badFrame(format string, args ...any) protocolError {
	return protocolError{compat.Server.Errorf(format, args...), hadooppb.Cause_CAUSE_BAD_FRAME}
}

func unauthorized(err error) protocolError {
	return protocolError{compat.Translate(err, ""), hadooppb.Cause_CAUSE_UNAUTHORIZED}
}

// fatal reports whether the connection is closed after this error.
func (r protocolError) fatal() bool { return r.cause >= hadooppb.Cause_CAUSE_BAD_FRAME }

// successHeader returns the header of a successful reply to call.
func successHeader(call *hadooppb.CallHeader) *hadooppb.ReplyHeader {
	return &hadooppb.ReplyHeader{
		Id: new(uint32(call.GetId())), Client: call.Client, Retries: call.Retries,
		Outcome: hadooppb.Outcome_OUTCOME_SUCCESS.Enum(), IpcVersion: new(uint32(version)),
	}
}

// header returns the header of the reply that reports r for call. An error reply has no body.
func (r protocolError) header(call *hadooppb.CallHeader) *hadooppb.ReplyHeader {
	h := successHeader(call)
	h.Outcome = hadooppb.Outcome_OUTCOME_ERROR.Enum()
	h.Cause, h.Exception, h.Message = &r.cause, new(string(r.Class)), &r.Message
	if r.fatal() {
		h.Outcome = hadooppb.Outcome_OUTCOME_FATAL.Enum()
	}
	return h
}
