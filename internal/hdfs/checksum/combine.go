package checksum

import "hash/crc32"

// Combine returns the CRC of the concatenation of two byte strings, given their CRCs a and b and the length
// of the second.
//
// A CRC is a remainder of polynomials over GF(2), so appending n bytes
// multiplies the first CRC by x^(8n) before the second is added.
func Combine(t Type, a, b uint32, lenB int64) uint32 {
	f := castagnoliField
	if t == CRC32 {
		f = ieeeField
	}
	for i := 0; lenB > 0; i, lenB = i+1, lenB>>1 {
		if lenB&1 != 0 {
			a = f.multiply(a, f.shifts[i])
		}
	}
	return a ^ b
}

// A field does polynomial arithmetic over GF(2) modulo a CRC's polynomial, in order to combine CRCs. The top bit of a
// value is its coefficient of x^0.
type field struct {
	polynomial uint32
	shifts     [63]uint32 // shifts[i] is x^(8·2^i), the factor that appends 2^i bytes
}

var (
	castagnoliField = newField(crc32.Castagnoli)
	ieeeField       = newField(crc32.IEEE)
)

func newField(polynomial uint32) *field {
	f := &field{polynomial: polynomial}
	power := uint32(1) << (31 - 8)
	for i := range f.shifts {
		f.shifts[i] = power
		power = f.multiply(power, power)
	}
	return f
}

func (f *field) multiply(a, b uint32) uint32 {
	var product uint32
	for ; a != 0; a <<= 1 {
		product ^= b & -(a >> 31)
		b = b>>1 ^ f.polynomial&-(b&1)
	}
	return product
}
