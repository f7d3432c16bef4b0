package compression

import (
	"bytes"
	stdbzip2 "compress/bzip2"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dsnet/compress/bzip2"
	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

func text(seed uint64, size int) []byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	var b []byte
	for len(b) < size {
		b = fmt.Appendln(b, "line", rng.IntN(100_000))
	}
	return b[:size]
}

func encode(t testing.TB, e Encoder, plain []byte) []byte {
	var out bytes.Buffer
	e.Reset(&out)
	if _, err := e.Write(plain); errors.Join(err, e.Close()) != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func decode(c *Codec, packed []byte) ([]byte, error) {
	r, err := c.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func TestConcatenatedStreamsReadAsOne(t *testing.T) {
	members := [][]byte{text(1, 2*chunkSize+5), nil, text(2, 100)}
	check := func(c *Codec, e Encoder) {
		var packed []byte
		for _, m := range members {
			packed = append(packed, encode(t, e, m)...)
		}
		if got, err := decode(c, packed); err != nil || !bytes.Equal(got, slices.Concat(members...)) {
			t.Errorf("%s by %T: %d bytes, %v", c.Name, e, len(got), err)
		}
	}
	for _, c := range codecs {
		check(c, c.NewEncoder())
		if got, err := decode(c, nil); err != nil || len(got) > 0 {
			t.Errorf("%s: an empty file gives %q, %v", c.Name, got, err)
		}
		if ForFile("/a/b"+strings.ToUpper(c.Suffix)) != c || Named(c.Class()) != c || Named(c.Name) != c {
			t.Errorf("%s is not found by its suffix, class and name", c.Name)
		}
	}
	check(Snappy, s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)))
	check(LZ4, lz4.NewWriter(nil))
}

func TestEveryTruncationIsAnError(t *testing.T) {
	check := func(c *Codec, e Encoder) {
		packed := encode(t, e, text(3, 300))
		for n := 1; n < len(packed); n++ {
			if _, err := decode(c, packed[:n]); err == nil {
				t.Errorf("%s by %T: %d of %d bytes pass for a whole file", c.Name, e, n, len(packed))
			}
		}
	}
	for _, c := range codecs {
		check(c, c.NewEncoder())
	}
	check(LZ4, lz4.NewWriter(nil))
}

func TestPaddingAfterAStreamIsSkipped(t *testing.T) {
	for _, c := range []*Codec{Gzip, Deflate, Bzip2} {
		a, empty := string(encode(t, c.NewEncoder(), []byte("a\n"))), string(encode(t, c.NewEncoder(), nil))
		for _, padding := range []string{"\n", "\r\n", "\x00", strings.Repeat("\x00", 2*bufferSize)} {
			packed := []byte(a + padding + strings.Repeat(empty, 200) + a + padding)
			if got, err := decode(c, packed); err != nil || string(got) != "a\na\n" {
				t.Errorf("%s with padding %.4q gives %q, %v", c.Name, padding, got, err)
			}
			if _, err := decode(c, []byte(a+padding+"more text\n")); err == nil {
				t.Errorf("%s: text after padding %.4q is dropped", c.Name, padding)
			}
			if _, err := decode(c, []byte(padding)); err == nil {
				t.Errorf("%s: padding %.4q alone passes for a stream", c.Name, padding)
			}
		}
	}
}

// readSplits joins what each split owns. Like a reader of lines, it reads on.
func readSplits(packed []byte, size int) (plain []byte, err error) {
	for start := 0; start < len(packed); start += size {
		s := NewBzip2Split(bytes.NewReader(packed[start:]), int64(start), int64(start+size))
		var got bytes.Buffer
		for err == nil && int64(got.Len()) <= s.Owned() {
			_, err = io.CopyN(&got, s, 4096)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		plain, err = append(plain, got.Bytes()[:min(int64(got.Len()), s.Owned())]...), nil
	}
	return plain, nil
}

func TestBzip2SplitsShareOutTheBlocks(t *testing.T) {
	small, _ := bzip2.NewWriter(nil, &bzip2.WriterConfig{Level: 1})
	e, first, second := bzip2Encoder{small}, text(4, 350_000), text(5, 120_000)
	packed := slices.Concat(encode(t, e, nil), encode(t, e, first), make([]byte, 512), encode(t, e, second))
	for _, size := range []int{7001, 30_000, len(packed) - 3, len(packed)} {
		if got, err := readSplits(packed, size); err != nil || !bytes.Equal(got, slices.Concat(first, second)) {
			t.Errorf("splits of %d give %d bytes, %v", size, len(got), err)
		}
	}
	for _, at := range []int{1, 20, len(packed) / 2, len(packed) - 20} {
		damaged := slices.Clone(packed)
		damaged[at] ^= 0x10
		if _, err := readSplits(damaged, 30_000); err == nil {
			t.Errorf("damage at %d goes unseen", at)
		}
		if _, err := readSplits(packed[:len(packed)-at], 30_000); err == nil {
			t.Errorf("the loss of %d bytes goes unseen", at)
		}
	}
}

func TestBzip2CorruptionNeverGivesOtherBytes(t *testing.T) {
	plain := append(text(6, 400), strings.Repeat("\x00", 1000)+"aaaabbbbb"...)
	packed := encode(t, Bzip2.NewEncoder(), plain)
	for bit := range 8 * len(packed) {
		damaged := slices.Clone(packed)
		damaged[bit/8] ^= 1 << (bit % 8)
		if got, err := decode(Bzip2, damaged); err == nil && !bytes.Equal(got, plain) {
			t.Errorf("with bit %d flipped, it gives other bytes", bit)
		}
	}
	if got, err := decode(Bzip2, packed); err != nil || !bytes.Equal(got, plain) {
		t.Errorf("undamaged, it gives %d bytes, %v", len(got), err)
	}
}

// FuzzDecoders covers the formats that are read by our own code. Where the standard
// library can read a bzip2 file, the two must agree. Taken as plain bytes, any
// input must come back from a round trip.
func FuzzDecoders(f *testing.F) {
	ours := []*Codec{Bzip2, Snappy, LZ4}
	for i, c := range ours {
		f.Add(uint8(i), encode(f, c.NewEncoder(), text(1, 200)))
	}
	f.Fuzz(func(t *testing.T, which uint8, packed []byte) {
		const most = 1 << 20
		c := ours[int(which)%len(ours)]
		var got []byte
		r, err := c.NewReader(bytes.NewReader(packed))
		if err == nil {
			got, err = io.ReadAll(io.LimitReader(r, most))
		}
		if c != Bzip2 { // whose encoder is slow, and not ours
			if back, err := decode(c, encode(t, c.NewEncoder(), packed)); err != nil || !bytes.Equal(back, packed) {
				t.Errorf("%d bytes came back, %v", len(back), err)
			}
			return
		}
		if want, stdErr := io.ReadAll(io.LimitReader(stdbzip2.NewReader(bytes.NewReader(packed)), most)); stdErr == nil && len(want) < most && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %d bytes, %v; want %d", len(got), err, len(want))
		}
	})
}
