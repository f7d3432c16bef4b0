package compression

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zlib"
	"github.com/pierrec/lz4/v4"
)

// detect also checks that no byte of the file is lost.
func detect(t *testing.T, file []byte) *Codec {
	t.Helper()
	src := iotest.HalfReader(bytes.NewReader(file))
	codec, head, err := Detect(src)
	if rest, _ := io.ReadAll(src); err != nil || !bytes.Equal(append(head, rest...), file) {
		t.Fatalf("%.20q: the head and the rest are not the file, %v", file, err)
	}
	return codec
}

func TestEveryCodecIsDetected(t *testing.T) {
	noise := make([]byte, 3*chunkSize/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	check := func(c *Codec, e Encoder) {
		for _, plain := range [][]byte{[]byte("a"), text(1, 100), text(2, 5000), noise} {
			packed := encode(t, e, plain)
			for _, file := range [][]byte{packed, slices.Concat(encode(t, e, nil), packed)} {
				if got := detect(t, file); got != c {
					t.Errorf("%d bytes in %s by %T are detected as %v", len(plain), c.Name, e, got)
				}
			}
		}
	}
	for _, c := range codecs {
		check(c, c.NewEncoder())
		empty := encode(t, c.NewEncoder(), nil)
		if got := detect(t, empty); got == nil {
			t.Errorf("an empty %s stream is not detected", c.Name)
		} else if plain, err := decode(got, empty); err != nil || len(plain) > 0 {
			t.Errorf("an empty %s stream gives %q, %v", c.Name, plain, err)
		}
	}
	for level := range zlib.BestCompression + 1 {
		w, _ := zlib.NewWriterLevel(nil, level)
		check(Deflate, w)
	}
	check(Snappy, s2.NewWriter(nil, s2.WriterSnappyCompat(), s2.WriterConcurrency(1)))
	check(LZ4, lz4.NewWriter(nil))
}

func TestTextIsNeverDetectedAsCompressed(t *testing.T) {
	const seed = 1
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))
	starts := []string{"", "BZh", "BZh9", "BZh91AY&SY", "x^", "x ", "xگ", "HK", "hC", "8O", "(S", "P*M"}
	for _, start := range starts {
		for range 200 {
			file := []byte(start)
			for range rng.IntN(4) {
				file = append(file, byte(' '+rng.IntN(95)))
			}
			file = append(file, strings.Repeat(string(rune(' '+rng.IntN(95))), rng.IntN(2)*HeadSize)...)
			if file = append(file, text(rng.Uint64(), rng.IntN(HeadSize))...); detect(t, file) != nil {
				t.Fatalf("%q is detected as %s", file, detect(t, file).Name)
			}
		}
	}
}
