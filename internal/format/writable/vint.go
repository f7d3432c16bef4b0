// Package writable encodes numbers as Hadoop's WritableUtils does. SequenceFiles and delegation tokens both use
// that encoding.
package writable

import "math/bits"

// AppendVInt appends a non-negative number as Hadoop's vint. A number below 128 is one byte. A larger number
// is a byte that encodes a count, followed by that many big-endian bytes.
func AppendVInt(dst []byte, n int) []byte {
	if n < 128 {
		return append(dst, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	dst = append(dst, byte(-112-size))
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, byte(n>>(8*i)))
	}
	return dst
}

// VIntTail returns how many bytes follow the first of a vint.
func VIntTail(first byte) int {
	if int8(first) >= -112 {
		return 0
	}
	return (-113-int(int8(first)))%8 + 1
}

// CutVInt decodes the vint at the start of b, and returns the bytes after it. ok is false if b is too short.
func CutVInt(b []byte) (n int64, rest []byte, ok bool) {
	if len(b) == 0 || len(b) <= VIntTail(b[0]) {
		return 0, nil, false
	}
	tail := VIntTail(b[0])
	if tail == 0 {
		return int64(int8(b[0])), b[1:], true
	}
	for _, c := range b[1 : 1+tail] {
		n = n<<8 | int64(c)
	}
	if int8(b[0]) < -120 {
		n = ^n
	}
	return n, b[1+tail:], true
}
