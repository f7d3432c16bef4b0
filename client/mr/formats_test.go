package mr_test

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/client/mr/mrtest"
)

func pass[K, V any](_ *mr.Task, records iter.Seq2[K, V], emit func(K, V)) error {
	for k, v := range records {
		emit(k, v)
	}
	return nil
}

func copyJob[K, V any](in mr.Input[K, V], out mr.Output[K, V]) *mr.Job {
	return mr.Define("copy", "", mr.Stages[K, V]{Map: mr.Map(in, pass[K, V]), Output: out})
}

// show prints each record in Go's syntax.
func show[K, V any](in mr.Input[K, V]) *mr.Job {
	quote := func(dst []byte, v V) []byte { return fmt.Appendf(dst, "%+q", any(v)) }
	key := func(dst []byte, k K) []byte {
		if b, ok := any(k).([]byte); ok {
			return append(dst, b...)
		}
		return fmt.Append(dst, k)
	}
	return copyJob(in, mr.Text(mr.Codec[K]{Format: key}, mr.Codec[V]{Format: quote}))
}

var (
	count  = mr.Define("count", "", counting())
	codecs = map[string]string{"gzip": ".gz", "deflate": ".deflate", "bzip2": ".bz2", "zstd": ".zst", "snappy": ".snappy", "lz4": ".lz4"}
)

// pack compresses text by way of a job's output.
func pack(t *testing.T, codec, text string) string {
	job := copyJob(mr.WholeFiles, mr.Text(mr.Codec[string]{Format: func(dst []byte, _ string) []byte { return dst }}, mr.Bytes))
	opts := with(compress+"=true", compress+".codec="+codec, "mapreduce.output.textoutputformat.separator=")
	return mrtest.Run(t, job, mrtest.Files{"in": strings.TrimSuffix(text, "\n")}, opts).Parts["part-m-00000"+codecs[codec]]
}

func utf16(t *testing.T, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFilesAsUsersSaveThemGiveTheCleanResult(t *testing.T) {
	const clean, want = "café b\n\nb 🐘 Ċ\nlast\n", "b\t2\ncafé\t1\nlast\t1\nĊ\t1\n🐘\t1\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	variants := mrtest.Files{
		"crlf": crlf, "cr": strings.ReplaceAll(clean, "\n", "\r"), "bom": "\ufeff" + clean, "unended": clean[:len(clean)-1],
		"le": utf16(t, unicode.LittleEndian, crlf), "be": utf16(t, unicode.BigEndian, clean),
		"le.gz": pack(t, "gzip", utf16(t, unicode.BigEndian, clean)),
	}
	for codec, suffix := range codecs {
		variants["members"+strings.ToUpper(suffix)] = pack(t, codec, "\ufeffcafé b\n") + pack(t, codec, clean[len("café b\n"):])
	}
	for name, data := range variants {
		for _, size := range []string{"3", "1m"} {
			got := mrtest.Run(t, count, mrtest.Files{name: data}, with(splitSize+size))
			splittable := size == "3" && slices.Contains([]string{"crlf", "cr", "bom", "unended", "members.BZ2"}, name)
			if tasks := got.Counter("Job Counters ", "Launched map tasks"); got.Parts.Text() != want || got.Counter(framework, "Map input records") != 4 || tasks > 1 != splittable {
				t.Errorf("%s in %d splits gives %q", name, tasks, got.Parts)
			}
		}
	}
	if got := mrtest.Run(t, count, mrtest.Files{"in": "\xFFa\x00\xE9\n"}, with()).Parts.Text(); got != "\xFFa\x00\xE9\t1\n" {
		t.Errorf("other bytes became %q", got)
	}
}

func numbered(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, i*7919%1_000_003)
	}
	return text.String()
}

func TestBzip2IsReadInParallel(t *testing.T) {
	text := numbered(200_000) // three blocks
	packed := pack(t, "bzip2", text)
	job := copyJob(mr.Lines, mr.Text(mr.Codec[int64]{Format: func(dst []byte, _ int64) []byte { return dst }}, mr.Bytes))
	got := mrtest.Run(t, job, mrtest.Files{"in.bz2": packed}, with(fmt.Sprint(splitSize, len(packed)/3+1), "tusk.output.lazy=true"))
	if strings.ReplaceAll(got.Parts.Text(), "\t", "") != text || len(got.Parts) < 2 {
		t.Errorf("%d maps had lines, and gave %d bytes", len(got.Parts), len(got.Parts.Text()))
	}
}

func TestABadCompressedFileIsNamed(t *testing.T) {
	for codec, suffix := range codecs {
		packed := pack(t, codec, numbered(2000))
		bad := []string{packed[:len(packed)/2], packed[:len(packed)-1], "this is plain text\n"}
		if codec != "snappy" && codec != "lz4" { // Hadoop's framing of these has no checksum
			bad = append(bad, packed[:500]+"damage"+packed[506:])
		}
		for _, data := range bad {
			fails(t, count, mrtest.Files{"bad" + suffix: data}, with(splitSize+"1000"), "/bad"+suffix+": the file is truncated, damaged, or not "+codec)
		}
	}
}

func TestInputFormats(t *testing.T) {
	type row struct{ Name string }
	for name, c := range map[string]struct {
		job     *mr.Job
		in      string
		setting string
		want    []string // by map
	}{
		"delimiter":  {show(mr.Lines), "a\nb||c||", "textinputformat.record.delimiter=||", []string{"0\t\"a\\nb\"\n5\t\"c\"\n"}},
		"key-value":  {show(mr.KeyValueLines), "a,b,c\nd\n", "key.value.separator.in.input.line=,", []string{"a\t\"b,c\"\nd\t\"\"\n"}},
		"wide cut":   {show(mr.KeyValueLines), "a—b→c\n", "key.value.separator.in.input.line=→x", []string{"a—b\t\"c\"\n"}},
		"one line":   {show(mr.NLines), "\nbb\r\nc", "", []string{"1\t\"bb\"\n", "0\t\"\"\n", "5\t\"c\"\n"}},
		"two lines":  {show(mr.NLines), utf16(t, unicode.LittleEndian, "a\nb\nc\n"), "mapred.line.input.format.linespermap=2", []string{"0\t\"a\"\n2\t\"b\"\n", "4\t\"c\"\n"}},
		"no lines":   {show(mr.NLines), "", "", nil},
		"JSON Lines": {show(mr.JSONLines[row]()), "\ufeff{\"Name\":\"a\"}\r\n \r\n{}", "", []string{"0\t{\"a\"}\n20\t{\"\"}\n"}},
		"CSV":        {show(mr.CSV(';')), "\ufeffa;\"b\r\nc\"\rd\n", splitSize + "2", []string{"1\t[\"a\" \"b\\nc\"]\n3\t[\"d\"]\n"}},
	} {
		parts := mrtest.Run(t, c.job, mrtest.Files{"in": c.in}, with(c.setting)).Parts
		var got []string
		for _, name := range slices.Sorted(maps.Keys(parts)) {
			got = append(got, parts[name])
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	fails(t, show(mr.JSONLines[row]()), mrtest.Files{"in": "{}\n{oops\n"}, with(), `/in: the line at offset 3, "{oops"`)
	fails(t, show(mr.CSV(',')), mrtest.Files{"in": "a\n\"open\n"}, with(), "/in: ", "line 2")
}

func TestLongLines(t *testing.T) {
	files := mrtest.Files{"in": "ok\n" + strings.Repeat("x", 64<<20+1) + "\nend\n"}
	fails(t, count, files, with(), "/in: the line at offset 3 is longer")
	got := mrtest.Run(t, count, files, with("mapreduce.input.linerecordreader.line.maxlength=100"))
	if got.Parts.Text() != "end\t1\nok\t1\n" || got.Counter("File Input Format Counters ", "Long lines skipped") != 1 {
		t.Errorf("got %q, %v", got.Parts, got.Counters)
	}
}

func TestAFileThatIsReadWholeHasALimit(t *testing.T) {
	job := copyJob(mr.WholeFiles, mr.Text(mr.String, mr.Bytes))
	vast := strings.Repeat(pack(t, "zstd", strings.Repeat("x", 1<<20)), 4<<10)
	fails(t, job, mrtest.Files{"in.zst": vast}, with(), "/in.zst: a file that is read whole may have 256 MiB")
}

func TestWhichFilesAreRead(t *testing.T) {
	files := mrtest.Files{"in/a": "a", "in/b": "b", "in/empty": "", "in/_log": "x", "in/.crc": "x", "none/_SUCCESS": "", "c,d": "c", "deep/er/e": "e"}
	for input, want := range map[string]string{
		"in": "a\t1\nb\t1\n", "in/": "a\t1\nb\t1\n", "in/*": "a\t1\nb\t1\n", "none": "",
		`in/{a,b},c\,d,in/a`: "a\t2\nb\t1\nc\t1\n",
	} {
		got := mrtest.Run(t, count, files, mr.Options{Inputs: []string{input}}).Parts
		if !maps.Equal(got, mrtest.Files{"part-r-00000": want}) {
			t.Errorf("%s gives %q", input, got)
		}
	}
	fails(t, count, files, mr.Options{Inputs: []string{"deep"}}, "holds the directory er")
	fails(t, count, files, mr.Options{Inputs: []string{"in,missing"}}, "/missing does not exist")
}

func TestSmallFilesAreCombined(t *testing.T) {
	files := mrtest.Files{}
	for i := range 50 {
		files[fmt.Sprint(i)] = "ten bytes\n"
	}
	got := mrtest.Run(t, count, files, with("mapreduce.job.inputformat.class=CombineTextInputFormat", splitSize+"100"))
	if tasks := got.Counter("Job Counters ", "Launched map tasks"); got.Parts.Text() != "bytes\t50\nten\t50\n" || tasks != 5 {
		t.Errorf("%d maps gave %q", tasks, got.Parts)
	}
}

func TestSequenceFilesCarryRecordsFromJobToJob(t *testing.T) {
	files := mrtest.Files{"in": numbered(20_000)}
	text := mr.Text(mr.Int64, mr.Bytes)
	want := mrtest.Run(t, copyJob(mr.Lines, text), files, with()).Parts.Text()
	read := mr.Define("read", "", mr.Stages[int64, []byte]{Map: mr.Map(mr.Sequence(mr.Int64, mr.Bytes), pass), Key: mr.Int64, Value: mr.Bytes})
	for _, opts := range []mr.Options{with(), with(compress+"=true", compress+".codec=lz4"), with(compress+"=true", compress+".type=BLOCK")} {
		stored := mrtest.Run(t, copyJob(mr.Lines, mr.AsSequence(mr.Int64, mr.Bytes)), files, opts).Parts
		if got := mrtest.Run(t, read, stored, with(splitSize+"50k")).Parts.Text(); got != want {
			t.Errorf("with %v, %d bytes came back of %d", opts.Config, len(got), len(want))
		}
		fails(t, show(mr.Sequence(mr.Int64, mr.Int64)), stored, with(), "/part-m-00000: a Text of the SequenceFile cannot be read as a whole number")
	}
	fails(t, read, files, with(), "/in: the file is not a SequenceFile")
}
