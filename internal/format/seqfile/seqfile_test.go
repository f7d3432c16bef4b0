package seqfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/format/compression"
)

func write(t testing.TB, h Header, n int) (file []byte, records []string) {
	var out bytes.Buffer
	w := NewWriter(&out, h)
	for i := range n {
		key, value := fmt.Sprint(i), strings.Repeat(fmt.Sprint(i*i), i%300)
		records = append(records, key+"\t"+value+"\n")
		if err := w.Write(AppendString(nil, key), AppendString(nil, value)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), records
}

var headers = []Header{{Text, Text, nil, false}, {Text, Text, compression.Snappy, false}, {Text, Text, compression.Deflate, true}}

func TestEverySplitSizeGivesEachRecordOnce(t *testing.T) {
	for _, h := range headers {
		file, want := write(t, h, 4000)
		for _, size := range []int{len(file)/40 + 1, syncEvery, len(file)} {
			var got []string
			for start := 0; start < len(file); start += size {
				src := bytes.NewReader(file)
				r, err := NewReader(src)
				if err != nil || r.Header != h {
					t.Fatal(r, err)
				}
				r.Split(src, int64(start), int64(start+size))
				for key, value, ok := r.Next(); ok; key, value, ok = r.Next() {
					key, _ = Text.Bytes(key)
					value, _ = Text.Bytes(value)
					got = append(got, fmt.Sprintf("%s\t%s\n", key, value))
				}
				if r.Err() != nil {
					t.Fatal(r.Err())
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%+v in splits of %d: %d records", h, size, len(got))
			}
		}
	}
}

func asText(file []byte) (string, error) {
	r, err := NewTextReader(bytes.NewReader(file))
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(r)
	return string(text), err
}

func TestCorruptionIsAnErrorAndNeverAPanic(t *testing.T) {
	for _, h := range headers {
		file, records := write(t, h, 5)
		if got, err := asText(file); got != strings.Join(records, "") || err != nil {
			t.Errorf("%+v prints as %q, %v", h, got, err)
		}
		if _, err := asText(file[:len(file)-1]); err == nil {
			t.Errorf("%+v: the loss of a byte goes unseen", h)
		}
		for i := range file {
			damaged := slices.Clone(file)
			damaged[i] ^= 0x81
			_, _ = asText(damaged)
			_, _ = asText(file[:i])
		}
	}
}

func TestValuesPrintAsInJava(t *testing.T) {
	for f, want := range map[float64]string{
		0: "0.0", -3: "-3.0", 0.001: "0.001", 9999999.5: "9999999.5", 1e7: "1.0E7", -1.234e-5: "-1.234E-5", math.Inf(-1): "-Infinity",
	} {
		if got := string(AppendFloat(nil, f, 64)); got != want {
			t.Errorf("%v prints as %s, want %s", f, got, want)
		}
	}
	for stored, want := range map[string]int64{"\x7f": 127, "\x90": -112, "\x8f\x80": 128, "\x87\x70": -113, "\x8e\x01\x00": 256} {
		if got, err := VLong.Int([]byte(stored)); got != want || err != nil {
			t.Errorf("the vint %x is %d, %v; want %d", stored, got, err, want)
		}
	}
}

// FuzzReader checks that what can be read can be written, and reads back the same,
// and that two splits share out its records.
func FuzzReader(f *testing.F) {
	for _, h := range headers {
		file, _ := write(f, h, 3)
		f.Add(file, uint16(40))
		// Its records again, after a sync.
		if r, err := NewReader(bytes.NewReader(file)); err == nil {
			f.Add(slices.Concat(file, r.sync, file[r.pos:]), uint16(len(file)-3))
		}
	}
	const most = 1000
	type record struct{ key, value string }
	all := func(r *Reader) (records []record) {
		for key, value, ok := r.Next(); ok && len(records) < most; key, value, ok = r.Next() {
			records = append(records, record{string(key), string(value)})
			_, _ = r.Value.AppendText(nil, value)
		}
		return records
	}
	f.Fuzz(func(t *testing.T, file []byte, cut uint16) {
		r, err := NewReader(bytes.NewReader(file))
		if err != nil {
			return
		}
		body, want := r.pos, all(r)

		split := func(start, end int64) (*Reader, []record) {
			src := bytes.NewReader(file)
			r, _ := NewReader(src)
			r.Split(src, start, end)
			return r, all(r)
		}
		at := 1 + int64(cut)%int64(len(file))
		first, head := split(0, at)
		_, tail := split(at, int64(len(file)))
		// A record that holds its file's marker misleads Hadoop too.
		misleads := bytes.Contains(file[min(max(at, body), first.pos):min(first.pos+int64(len(r.sync))-1, int64(len(file)))], r.sync)
		if r.Err() == nil && len(want) < most && !misleads && !slices.Equal(append(head, tail...), want) {
			t.Errorf("split at %d, it gives %q and %q; want %q", at, head, tail, want)
		}

		var again bytes.Buffer
		w := NewWriter(&again, Header{Key: r.Key, Value: r.Value})
		for _, each := range want {
			err = errors.Join(err, w.Write([]byte(each.key), []byte(each.value)))
		}
		if err := errors.Join(err, w.Close()); err != nil {
			t.Fatal(err)
		}
		if r, err = NewReader(&again); err != nil || !slices.Equal(all(r), want) {
			t.Errorf("%q does not read back: %v", want, err)
		}
	})
}
