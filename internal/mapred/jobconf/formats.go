package jobconf

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/tusk/tusk/internal/format/compression"
)

// Keys that are set or named elsewhere.
const (
	RecursiveKey = "mapreduce.input.fileinputformat.input.dir.recursive"
	MapsKey      = "mapreduce.job.maps"
	NewAPIKey    = "mapred.mapper.new-api"
	RawKey       = "tusk.input.raw"
	LazyKey      = "tusk.output.lazy"
)

// Input holds the keys that say how files are found, cut and read.
type Input struct {
	Recursive bool // read the directories within an input directory
	SkipDirs  bool // or else pass over them

	MinSplitBytes, MaxSplitBytes int64
	WantedMaps                   int  // 0 leaves it to the blocks
	Combine                      bool // pack small files together
	LinesPerMap                  int  // if the format counts lines

	Raw          bool   // take files as they are stored: decompress, convert and refuse nothing
	Delimiter    string // "" for LF, CR and CRLF
	SkipFrom     int    // the size from which a line is dropped; 0 for never
	KeySeparator string // one character, in lines of key and value
}

func (p *parser) input() Input {
	return Input{
		Recursive:     p.flag(RecursiveKey, false),
		SkipDirs:      p.flag("mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs", false),
		MinSplitBytes: p.size("mapreduce.input.fileinputformat.split.minsize", 1, 0),
		MaxSplitBytes: p.size("mapreduce.input.fileinputformat.split.maxsize", math.MaxInt64, 1),
		WantedMaps:    p.count(MapsKey, 0, 0, 1_000_000),
		Combine:       p.class("mapreduce.job.inputformat.class", "", "TextInputFormat", "CombineTextInputFormat") == "CombineTextInputFormat",
		LinesPerMap:   p.count("mapreduce.input.lineinputformat.linespermap", 1, 1, math.MaxInt32),
		Raw:           p.flag(RawKey, false),
		Delimiter:     p.text("textinputformat.record.delimiter", ""),
		SkipFrom:      p.count("mapreduce.input.linerecordreader.line.maxlength", 0, 1, math.MaxInt32),
		KeySeparator:  firstCharacter(p.separator("mapreduce.input.keyvaluelinerecordreader.key.value.separator")),
	}
}

// firstCharacter is all that Hadoop takes of a separator. It keeps one byte of it,
// which would cut UTF-8 text within characters, and at others too.
func firstCharacter(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return s[:size]
}

// Output holds the keys that say how part files are written.
type Output struct {
	Separator   string // between key and value in text
	Replication int    // 0 is the cluster's default
	BlockSize   int64  // likewise

	BaseName string
	OldNames bool // part-00000 for part-r-00000
	Lazy     bool // no part file without a record

	Compress       bool
	Codec          *compression.Codec // nil leaves it to the format
	CompressBlocks bool               // of a SequenceFile, rather than each value
	CompressNone   bool               // a SequenceFile is exempt
}

// IsPartName reports whether the name of a part file can start with s.
func IsPartName(s string) bool {
	return 0 < len(s) && len(s) <= 200 && s[0] != '.' && s[0] != '_' && !strings.ContainsAny(s, "/:\x00")
}

func (p *parser) output() Output {
	o := Output{
		Separator:   p.text("mapreduce.output.textoutputformat.separator", "\t"),
		Replication: p.count("dfs.replication", 0, 1, 512),
		BlockSize:   p.blockSize("dfs.blocksize"),
		BaseName: value(p, "mapreduce.output.basename", "part", "a plain name", func(s string) (string, bool) {
			return s, IsPartName(s)
		}),
		OldNames: !p.flag(NewAPIKey, true),
		Lazy:     p.flag(LazyKey, false),
		Compress: p.flag("mapreduce.output.fileoutputformat.compress", false),
	}
	if !o.Compress {
		return o
	}
	o.Codec = value(p, "mapreduce.output.fileoutputformat.compress.codec", nil, compression.Names+", or Hadoop's class for one",
		func(s string) (*compression.Codec, bool) { return compression.Named(s), compression.Named(s) != nil })
	unit := value(p, "mapreduce.output.fileoutputformat.compress.type", "RECORD", "NONE, RECORD or BLOCK", func(s string) (string, bool) {
		s = strings.ToUpper(s)
		return s, s == "NONE" || s == "RECORD" || s == "BLOCK"
	})
	o.CompressBlocks, o.CompressNone = unit == "BLOCK", unit == "NONE"
	return o
}
