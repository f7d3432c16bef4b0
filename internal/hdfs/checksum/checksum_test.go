package checksum

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func sample(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

func TestStandardCheckValues(t *testing.T) {
	for kind, want := range map[Type][]byte{CRC32: {0xcb, 0xf4, 0x39, 0x26}, CRC32C: {0xe3, 0x06, 0x92, 0x83}} {
		if got := kind.Append(nil, []byte("123456789")); !bytes.Equal(got, want) {
			t.Errorf("%v gives %x, want %x", kind, got, want)
		}
	}
}

func TestVerifyStopsAtTheBadChunk(t *testing.T) {
	data := sample(1300)
	sums := CRC32C.Append(nil, data)
	if got := CRC32C.Verify(sums, data); got != 1300 || len(sums) != SumsLen(1300) {
		t.Fatalf("%d bytes are verified by %d of sums", got, len(sums))
	}
	if got := CRC32C.Verify(sums[:7], data); got != 512 {
		t.Errorf("one whole sum verifies %d bytes", got)
	}
	for at, want := range map[int]int{0: 0, 511: 0, 512: 512, 1299: 1024} {
		damaged := bytes.Clone(data)
		damaged[at] ^= 1
		if got := CRC32C.Verify(sums, damaged); got != want {
			t.Errorf("with byte %d flipped, %d are verified, want %d", at, got, want)
		}
	}
}

func TestCombine(t *testing.T) {
	data := sample(1<<20 + 3)
	for _, kind := range []Type{CRC32, CRC32C} {
		for _, at := range []int{0, 1, 511, 512, 70_001, len(data) - 1, len(data)} {
			got := Combine(kind, kind.Update(0, data[:at]), kind.Update(0, data[at:]), int64(len(data)-at))
			if want := kind.Update(0, data); got != want {
				t.Errorf("%v split at %d gives %08x, want %08x", kind, at, got, want)
			}
		}
	}
}

func BenchmarkVerify(b *testing.B) {
	data := sample(256 << 10)
	sums := CRC32C.Append(nil, data)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		CRC32C.Verify(sums, data)
	}
}
