package filetype

import (
	"bytes"
	"slices"

	"github.com/tusk/tusk/internal/format/compression"
)

// A Format is a kind of file that would give garbage if it were read as lines of text.
type Format struct {
	// Name completes the sentence "the file is …".
	Name string
	// Remedy tells the user how to convert the file to text.
	Remedy  string
	matches func(head []byte) bool
}

// SequenceFile is the one Format that Tusk has a reader for.
var SequenceFile = &Format{
	"a SequenceFile", "read it with -inputformat SequenceFileAsTextInputFormat, or mr.Sequence",
	magic("SEQ\x04", "SEQ\x05", "SEQ\x06"),
}

const (
	recompress = "decompress it, or compress it with " + compression.Names
	unpack     = "unpack it"
	export     = "export it as text"
)

// formats lists the recognized binary formats. Each signature includes a byte that text would not have at
// that position, so that a line such as "PAR1,par one" is still treated as text.
var formats = []*Format{
	{"compressed with xz", recompress, magic("\xfd7zXZ\x00")},
	{"compressed with lzma", recompress, magic("\x5d\x00\x00")},
	{"compressed with lzip", recompress, magicAndNUL("LZIP\x01")},
	{"compressed with lzop", recompress, magic("\x89LZO\x00")},
	{"compressed with compress (.Z)", recompress, magic("\x1f\x9d")},
	{"compressed with snappy-java", recompress, magic("\x82SNAPPY\x00")},
	{"compressed with lz4-java", recompress, magicAndNUL("LZ4Block")},

	{"a zip archive", unpack + ", or export a spreadsheet as text", magic("PK\x03\x04", "PK\x05\x06", "PK\x07\x08")},
	{"a tar archive", unpack, isTar},
	{"a 7z archive", unpack, magic("7z\xbc\xaf\x27\x1c")},
	{"a RAR archive", unpack, magic("Rar!\x1a\x07")},

	SequenceFile,
	{"a Parquet file", export, magic("PAR1\x15")},
	{"a Parquet file", export, magicAndNUL("PAR1", "PARE")},
	{"an ORC file", export, magicAndNUL("ORC")},
	{"an Avro file", export, isAvro},
	{"an RCFile", export, magicAndNUL("RCF\x01")},
	{"an Arrow file", export, magic("ARROW1\x00\x00")},
	{"an HDF5 file", export, magic("\x89HDF\r\n")},
	{"a SQLite database", export, magic("SQLite format 3\x00")},
	{"a Microsoft Office file", export, magic("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")},
	{"a PDF file", export, isPDF},
	{"an image", "leave it out of the input", magic("\x89PNG\r\n", "\xff\xd8\xff")},
	{"an image", "leave it out of the input", magicAndNUL("GIF87a", "GIF89a")},
	{"in UTF-32", "save it as UTF-8", magic("\xff\xfe\x00\x00", "\x00\x00\xfe\xff")},
}

// BinaryFormat returns the format of a file that starts with head, or nil if the file may be text.
func BinaryFormat(head []byte) *Format {
	head = head[:min(len(head), compression.HeadSize)]
	if i := slices.IndexFunc(formats, func(f *Format) bool { return f.matches(head) }); i >= 0 {
		return formats[i]
	}
	return nil
}

// magic matches a file that starts with one of the magic numbers.
func magic(numbers ...string) func(head []byte) bool {
	return func(head []byte) bool {
		return slices.ContainsFunc(numbers, func(n string) bool { return bytes.HasPrefix(head, []byte(n)) })
	}
}

// magicAndNUL matches a file that starts with one of the magic numbers and also has a zero byte in its header. It is
// for magic numbers that a text file could start with too.
func magicAndNUL(numbers ...string) func(head []byte) bool {
	starts := magic(numbers...)
	return func(head []byte) bool { return starts(head) && bytes.IndexByte(head, 0) >= 0 }
}

func isTar(head []byte) bool {
	const magicAt = 257
	return len(head) > magicAt && magic("ustar\x00", "ustar  \x00")(head[magicAt:])
}

// isAvro checks the byte after the magic number too, which is a small count of metadata entries. The magic
// number "Obj\x01" alone could be text, because Hive separates fields with byte 1.
func isAvro(head []byte) bool {
	rest, ok := bytes.CutPrefix(head, []byte("Obj\x01"))
	return ok && len(rest) > 0 && rest[0] < ' '
}

// isPDF requires a version such as "%PDF-1.7" on a line of its own.
func isPDF(head []byte) bool {
	rest, ok := bytes.CutPrefix(head, []byte("%PDF-"))
	return ok && bytes.IndexAny(rest, "\r\n") == len("1.7") && rest[1] == '.'
}
