package datatransfer

import "google.golang.org/protobuf/encoding/protowire"

// Headers and acks are coded by hand, as generated code would allocate for each.

func appendVarint(b []byte, field protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), v)
}

// eachField visits the fields of a protobuf, each with its number or its bytes,
// and reports whether all were well formed.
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
