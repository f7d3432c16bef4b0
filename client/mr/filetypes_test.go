package mr_test

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/client/mr/mrtest"
)

const (
	raw          = "tusk.input.raw=true"
	combineFiles = "mapreduce.job.inputformat.class=CombineTextInputFormat"
)

func TestCompressionIsRecognizedUnderAnyName(t *testing.T) {
	text := numbered(100)
	want := mrtest.Run(t, count, mrtest.Files{"a": text, "b": text, "c": text, "d": text}, with()).Parts.Text()
	for codec, suffix := range codecs {
		packed, wrong := pack(t, codec, text), ".bz2"
		if suffix == wrong {
			wrong = ".gz"
		}
		files := mrtest.Files{
			"app.log.1": packed, "wrong" + wrong: packed, "plain": text, "twice" + suffix: gzipped(t, packed),
		}
		const small = splitSize + "200"
		for _, opts := range []mr.Options{with(small), with(combineFiles)} {
			if got := mrtest.Run(t, count, files, opts).Parts.Text(); got != want {
				t.Errorf("%s with %v gives %.40q", codec, opts.Config, got)
			}
		}
		fails(t, count, mrtest.Files{"cut": packed + packed[:len(packed)/2]}, with(), "/cut: the file is truncated")
	}
}

func TestCompressionWithinCompressionHasALimit(t *testing.T) {
	packed := gzipped(t, gzipped(t, gzipped(t, gzipped(t, "a\n"))))
	if got := mrtest.Run(t, count, mrtest.Files{"in": packed}, with()).Parts.Text(); got != "a\t1\n" {
		t.Errorf("four compressions give %q", got)
	}
	fails(t, count, mrtest.Files{"in": gzipped(t, packed)}, with(), "/in: the file is compressed more than 4 times")
}

func TestEveryTextFormatRecognizesCompression(t *testing.T) {
	const text = "1\n2\n3\n"
	for name, job := range map[string]*mr.Job{
		"NLines": show(mr.NLines), "KeyValueLines": show(mr.KeyValueLines),
		"JSONLines": show(mr.JSONLines[int]()), "CSV": show(mr.CSV(',')),
	} {
		want := mrtest.Run(t, job, mrtest.Files{"in": text}, with()).Parts.Text()
		if got := mrtest.Run(t, job, mrtest.Files{"in": gzipped(t, text)}, with()).Parts.Text(); got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
		fails(t, job, mrtest.Files{"in": zipped(t, text)}, with(), "/in: the file is a zip archive")
	}
}

func gzipped(t *testing.T, data string) string {
	var out strings.Builder
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, data)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func zipped(t *testing.T, text string) string {
	var out strings.Builder
	w := zip.NewWriter(&out)
	if err := errors.Join(w.AddFS(fstest.MapFS{"a.txt": {Data: []byte(text)}}), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func tarred(t *testing.T, text string) string {
	var out strings.Builder
	w := tar.NewWriter(&out)
	if err := errors.Join(w.AddFS(fstest.MapFS{"a.txt": {Data: []byte(text)}}), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestBinaryFormatsAreRefusedByName(t *testing.T) {
	text := numbered(200)
	sequence := mrtest.Run(t, copyJob(mr.Lines, mr.AsSequence(mr.Int64, mr.Bytes)), mrtest.Files{"in": text}, with())
	for name, data := range map[string]string{
		"a zip archive":      zipped(t, text),
		"a tar archive":      tarred(t, text),
		"a SequenceFile":     sequence.Parts.Text(),
		"compressed with xz": "\xfd7zXZ\x00\x00\x04" + text,
		"a 7z archive":       "7z\xbc\xaf\x27\x1c\x00\x04" + text,
		"a Parquet file":     "PAR1\x15\x04\x15\x30" + text + "PAR1",
		"an ORC file":        "ORC\x11\x00\x00\x0a\x06" + text,
		"an Avro file":       "Obj\x01\x04\x14avro.codec" + text,
		"in UTF-32":          "\xff\xfe\x00\x00a\x00\x00\x00",
	} {
		fails(t, count, mrtest.Files{"in": data}, with(splitSize+"10"), "/in: the file is "+name, "tusk.input.raw")
		fails(t, count, mrtest.Files{"a": text, "in": data}, with(combineFiles), "/in: the file is "+name)
		fails(t, count, mrtest.Files{"in.gz": data}, with(), "/in.gz: the file is "+name)
		fails(t, count, mrtest.Files{"in": gzipped(t, data)}, with(), "/in: ", "its gzip compression, is "+name)
	}
	fails(t, count, mrtest.Files{"in.bz2": pack(t, "bzip2", tarred(t, text))}, with(splitSize+"100"), "tar archive")
}

func TestTextThatStartsLikeAMagicNumberIsText(t *testing.T) {
	files, want := mrtest.Files{}, ""
	for i, line := range []string{
		"PAR1", "PAR1,PAR2", "PARENT", "ORC", "ORCHID\xc9E", "ORC\x01hive\x01row", "Obj\x01hive", "SEQ\x01hive", "SEQ",
		"BZh", "BZh91AY&SY is how bzip2 starts", "PK", "7z", "x^2", "%PDF-1.7 is a version", "GIF89a", "Rar!",
		strings.Repeat(".", 257) + "ustar",
	} {
		files[fmt.Sprintf("%02d", i)] = line + "\n"
		want += "0\t" + line + "\n"
	}
	job := copyJob(mr.Lines, mr.Text(mr.Int64, mr.Bytes))
	if got := mrtest.Run(t, job, files, with(combineFiles)).Parts.Text(); !sameLines(got, want) {
		t.Errorf("got %q", got)
	}
}

func sameLines(a, b string) bool {
	return slices.Equal(slices.Sorted(strings.Lines(a)), slices.Sorted(strings.Lines(b)))
}

func TestRawInputIsReadAsItIsStored(t *testing.T) {
	nothing := mr.Codec[int64]{Format: func(dst []byte, _ int64) []byte { return dst }}
	job := copyJob(mr.Lines, mr.Text(nothing, mr.Bytes))
	opts := with(raw, splitSize+"20", "textinputformat.record.delimiter=\n",
		"mapreduce.output.textoutputformat.separator=")
	for name, data := range map[string]string{
		"in.gz": gzipped(t, numbered(50)), "in.bz2": "not\nbzip2 at all, and longer than a split",
		"in.zip": zipped(t, "a"), "utf-16": "\xff\xfea\x00", "marked": "\ufeffa",
	} {
		if got := mrtest.Run(t, job, mrtest.Files{name: data + "\n"}, opts).Parts.Text(); !sameLines(got, data+"\n") {
			t.Errorf("%s gives %q", name, got)
		}
	}
}

func TestAFormatThatReadsBytesDecompressesOnlyWhatIsNamedSo(t *testing.T) {
	nothing := mr.Codec[string]{Format: func(dst []byte, _ string) []byte { return dst }}
	job, packed := copyJob(mr.WholeFiles, mr.Text(nothing, mr.Bytes)), gzipped(t, "a")
	for _, c := range []struct{ name, setting, want string }{
		{"in.gz", "", "a"}, {"in.zst", "", "a"}, {"in.tgz", "", packed}, {"in.gz", raw, packed},
	} {
		got := mrtest.Run(t, job, mrtest.Files{c.name: packed}, with(c.setting)).Parts.Text()
		if got != "\t"+c.want+"\n" {
			t.Errorf("%s with %q gives %q", c.name, c.setting, got)
		}
	}
}
