package lines

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/tusk/tusk/internal/base/errcode"
)

const bom = "\xEF\xBB\xBF"

type record struct {
	offset int64
	line   string
}

// readSplits reads text as splits of the given size, each through wrap.
func readSplits(opts Options, text string, size int, wrap func(io.Reader) io.Reader) (records []record, err error) {
	r := NewReader(opts)
	for start := 0; start == 0 || start < len(text); start += size {
		r.Reset(wrap(strings.NewReader(text[start:])), int64(start), int64(min(start+size, len(text))))
		for r.Next() {
			records = append(records, record{r.Offset(), string(r.Line())})
		}
		err = errors.Join(err, r.Err())
	}
	return records, err
}

func plain(r io.Reader) io.Reader { return r }

func TestRecords(t *testing.T) {
	for text, want := range map[string][]record{
		"":                   nil,
		"a":                  {{0, "a"}},
		"a\n":                {{0, "a"}},
		"a\r":                {{0, "a"}},
		"a\r\n":              {{0, "a"}},
		"a\n\rb":             {{0, "a"}, {2, ""}, {3, "b"}},
		"a\r\r\nb\n\n":       {{0, "a"}, {2, ""}, {4, "b"}, {6, ""}},
		bom:                  nil,
		bom + "\n":           {{0, ""}},
		bom + "a\n" + bom:    {{0, "a"}, {5, bom}},
		"\xEF\xBB\n\xFF\x00": {{0, "\xEF\xBB"}, {3, "\xFF\x00"}},
	} {
		got, err := readSplits(Options{}, text, len(text)+1, plain)
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
}

var linePattern = regexp.MustCompile(`([^\r\n]*)(\r\n|\r|\n)|([^\r\n]+)$`)

// model splits the whole text into lines without using Reader.
func model(text string) (records []record) {
	for _, at := range linePattern.FindAllStringIndex(text, -1) {
		line := strings.TrimRight(text[at[0]:at[1]], "\r\n")
		if at[0] == 0 {
			line = strings.TrimPrefix(line, bom)
		}
		if text != bom {
			records = append(records, record{int64(at[0]), line})
		}
	}
	return records
}

func TestEverySplitSizeGivesTheSameRecords(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "word", "\n", "\r", "\r\n", bom})
	readers := rapid.SampledFrom([]func(io.Reader) io.Reader{plain, iotest.OneByteReader, iotest.DataErrReader})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 0, 12).Draw(t, "text"), "")
		wrap := readers.Draw(t, "reader")
		for size := 1; size <= len(text)+1; size++ {
			got, err := readSplits(Options{}, text, size, wrap)
			if want := model(text); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q in splits of %d gives %v, %v; want %v", text, size, got, err, want)
			}
		}
	})
}

func TestADelimiterGivesTheSameRecordsAtEverySplitSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delimiter := rapid.StringMatching(`[ab\n]{1,3}`).Draw(t, "delimiter")
		text := rapid.StringMatching(`[ab\n\r]{0,20}`).Draw(t, "text")
		var want []record
		var offset int64
		for line := range strings.SplitAfterSeq(text, delimiter) {
			if line != "" {
				want = append(want, record{offset, strings.TrimSuffix(line, delimiter)})
			}
			offset += int64(len(line))
		}
		for size := len(text) + 1; size > len(text) || size > 0 && Splittable(delimiter); size-- {
			got, err := readSplits(Options{Delimiter: []byte(delimiter)}, text, size, iotest.OneByteReader)
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("splits of %d give %v, %v; want %v", size, got, err, want)
			}
		}
	})
}

func TestLongLinesAreSkippedOnRequestAndCounted(t *testing.T) {
	text := "four\nfive!\n" + strings.Repeat("x", 4*bufferSize) + "\r\nlast"
	for _, size := range []int{7, bufferSize, len(text)} {
		var got []string
		var skipped int64
		r := NewReader(Options{SkipFrom: 6})
		for start := 0; start < len(text); start += size {
			if size == 7 && start == 21 {
				start = len(text) - 14 // the splits between are all alike
			}
			for r.Reset(strings.NewReader(text[start:]), int64(start), int64(start+size)); r.Next(); {
				got = append(got, string(r.Line()))
			}
			skipped += r.Skipped()
		}
		if !slices.Equal(got, []string{"four", "last"}) || skipped != 2 || cap(r.buf) > 2*bufferSize {
			t.Errorf("splits of %d give %.10q, with %d skipped and a buffer of %d", size, got, skipped, cap(r.buf))
		}
	}
}

func TestLinesLongerThanSplitsAndBuffers(t *testing.T) {
	for _, end := range []string{"\n", "\r", "\r\n"} {
		// The first terminator starts on the buffer's last byte.
		lines := []string{strings.Repeat("x", bufferSize-1), "short", strings.Repeat("y", 5*bufferSize), "", "last"}
		var want []record
		var offset int
		for _, line := range lines {
			want = append(want, record{int64(offset), line})
			offset += len(line) + len(end)
		}
		for _, size := range []int{100_000, bufferSize - 1, bufferSize, 1 << 30} {
			got, err := readSplits(Options{}, strings.Join(lines, end), size, plain)
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("lines ending in %q, in splits of %d: %d records, %v", end, size, len(got), err)
			}
		}
	}
}

func TestLineLimit(t *testing.T) {
	const limit = 3 * bufferSize
	for _, length := range []int{limit, limit + 1, 20 * limit} {
		r := NewReader(Options{}).Reset(strings.NewReader("ok\n"+strings.Repeat("x", length)+"\r\nend"), 0, 1<<40)
		r.limit = limit
		lines := 0
		for r.Next() {
			lines++
		}
		refused := errors.Is(r.Err(), errcode.Limit) && strings.Contains(r.Err().Error(), "offset 3 ")
		if refused != (length > limit) || refused == (lines == 3) || cap(r.buf) > 2*limit {
			t.Errorf("a line of %d bytes: error %v, with a buffer of %d", length, r.Err(), cap(r.buf))
		}
	}
}

func TestASplitInsideALineReadsLittleBeyondItself(t *testing.T) {
	src := strings.NewReader(strings.Repeat("x", 20*bufferSize))
	r := NewReader(Options{}).Reset(src, 1000, 2000)
	if r.Next() || src.Len() < 18*bufferSize {
		t.Errorf("it found a line, or read %d bytes", src.Size()-int64(src.Len()))
	}
}

func TestAReadErrorIsNotAnEnd(t *testing.T) {
	broken := errors.New("broken")
	r := NewReader(Options{}).Reset(io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(broken)), 0, 100)
	var got []string
	for r.Next() {
		got = append(got, string(r.Line()))
	}
	if !slices.Equal(got, []string{"whole"}) || !errors.Is(r.Err(), broken) {
		t.Errorf("got %q, %v", got, r.Err())
	}
}

func BenchmarkNext(b *testing.B) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		text := bytes.Repeat([]byte(strings.Repeat("x", 78)+end), 100_000)
		b.Run(fmt.Sprintf("%q", end), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				for r := NewReader(Options{}).Reset(bytes.NewReader(text), 0, int64(len(text))); r.Next(); {
					_ = r.Line()
				}
			}
		})
	}
}

func FuzzSplits(f *testing.F) {
	f.Add(bom+"a\r\n\rb\n\nlong line", uint8(2), "", uint8(5))
	f.Add("a--b-x--", uint8(1), "-x", uint8(0))
	f.Fuzz(func(t *testing.T, text string, size uint8, delimiter string, skipFrom uint8) {
		opts := Options{Delimiter: []byte(delimiter), SkipFrom: int(skipFrom)}
		want, err := readSplits(opts, text, len(text)+1, plain)
		if err != nil || delimiter == "" && skipFrom == 0 && !slices.Equal(want, model(text)) {
			t.Fatalf("whole, it gives %v, %v", want, err)
		}
		if len(text) > 300 || !Splittable(delimiter) {
			return
		}
		if got, err := readSplits(opts, text, 1+int(size), iotest.OneByteReader); err != nil || !slices.Equal(got, want) {
			t.Errorf("splits give %v, %v; want %v", got, err, want)
		}
	})
}
