package rpc

import (
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tusk/tusk/internal/base/errcode"
)

// refuseUnknownFields fails if a request has a field that this release does not
// know. To ignore the field and succeed would tell the caller that it was obeyed.
func refuseUnknownFields(req proto.Message) error { return checkKnown(req.ProtoReflect()) }

func checkKnown(m protoreflect.Message) error {
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		number, _, _ := protowire.ConsumeTag(unknown)
		return errcode.Unsupported.Errorf("the server's release does not know field %d of %s; upgrade the server",
			number, m.Descriptor().FullName())
	}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.Message() != nil && m.Has(field) {
			if err := checkFieldKnown(field, m.Get(field)); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkFieldKnown looks for unknown fields in each message that a field holds, whether the field is
// a single message, a list or a map.
func checkFieldKnown(field protoreflect.FieldDescriptor, value protoreflect.Value) (err error) {
	switch {
	case field.IsList():
		for i := 0; err == nil && i < value.List().Len(); i++ {
			err = checkKnown(value.List().Get(i).Message())
		}
	case !field.IsMap():
		err = checkKnown(value.Message())
	case field.MapValue().Message() != nil:
		value.Map().Range(func(_ protoreflect.MapKey, element protoreflect.Value) bool {
			err = checkKnown(element.Message())
			return err == nil
		})
	}
	return err
}

// A strictStream applies refuseUnknownFields to each message that it receives.
type strictStream struct{ grpc.ServerStream }

func (s strictStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	return errcode.ToGRPC(refuseUnknownFields(m.(proto.Message)))
}
