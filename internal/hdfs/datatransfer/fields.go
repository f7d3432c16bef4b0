package datatransfer

import "google.golang.org/protobuf/encoding/protowire"

// Packet headers and acks are encoded and decoded by hand, because generated code would allocate for each
// one.

func appendVarint(b []byte, field protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), v)
}

// eachField calls visit for each field of a protobuf message, passing a numeric value in v or a
// length-delimited value in bytes. It reports whether the message was well formed.
func eachField(b []byte, visit func(field protowire.Number, v uint64, bytes []byte)) bool {
	for len(b) > 0 {
		field, kind, n := protowire.ConsumeTag(b)
		if n < 0 {
			return false
		}
		b = b[n:]
		var v uint64
		var bytes []byte
		switch kind {
		case protowire.VarintType:
			v, n = protowire.ConsumeVarint(b)
		case protowire.Fixed64Type:
			v, n = protowire.ConsumeFixed64(b)
		case protowire.Fixed32Type:
			var v32 uint32
			v32, n = protowire.ConsumeFixed32(b)
			v = uint64(v32)
		case protowire.BytesType:
			bytes, n = protowire.ConsumeBytes(b)
		default:
			return false
		}
		if n < 0 {
			return false
		}
		visit(field, v, bytes)
		b = b[n:]
	}
	return true
}
