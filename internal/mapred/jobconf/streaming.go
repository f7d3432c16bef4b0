package jobconf

import (
	"math"
	"strconv"

	"github.com/tusk/tusk/internal/mapred/sortkey/keyfield"
)

// The keys that the options of "mrjob streaming" set.
const (
	MapperKey       = "stream.map.streamprocessor"
	CombinerKey     = "stream.combine.streamprocessor"
	ReducerKey      = "stream.reduce.streamprocessor"
	InputFormatKey  = "mapred.input.format.class"
	OutputFormatKey = "mapred.output.format.class"
	PartitionerKey  = "mapred.partitioner.class"
	// EnvPrefix followed by an environment variable's name is the key that holds the variable's value.
	EnvPrefix = "tusk.stream.env."
)

// Streaming holds the keys of Hadoop Streaming. It is the zero value for a job that does not set MapperKey.
type Streaming struct {
	Mapper, Combiner, Reducer string // commands; "" for none
	InputFormat, OutputFormat string // Hadoop class names, without their packages
	IgnoreKey                 bool   // send the mapper only values
	Map, Reduce               Pipe
	ExitFails                 bool // a command that exits with a status other than 0 fails the attempt

	FieldSeparator string // separates the fields within a key
	// FieldPartition is nil unless the job uses KeyFieldBasedPartitioner, and FieldOrder is nil
	// unless it uses KeyFieldBasedComparator.
	FieldPartition, FieldOrder *keyfield.Options
}

// A Pipe says how records are written as lines to a streaming command, and how the command's output lines are split
// into keys and values.
type Pipe struct {
	InSeparator, OutSeparator string
	KeyFields                 int
}

func (p *parser) streaming() Streaming {
	mapper, set := p.lookup(MapperKey)
	if !set {
		return Streaming{}
	}
	inputFormats := []string{
		"TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat", "CombineTextInputFormat",
		"SequenceFileInputFormat", "SequenceFileAsTextInputFormat", "CombineSequenceFileInputFormat",
	}
	s := Streaming{
		Mapper: mapper, Combiner: p.text(CombinerKey, ""), Reducer: p.text(ReducerKey, ""),
		InputFormat:    p.class(InputFormatKey, "TextInputFormat", inputFormats...),
		OutputFormat:   p.class(OutputFormatKey, "TextOutputFormat", "TextOutputFormat", "SequenceFileOutputFormat"),
		Map:            p.pipe("map"),
		Reduce:         p.pipe("reduce"),
		ExitFails:      p.flag("stream.non.zero.exit.is.failure", true),
		FieldSeparator: p.separator("mapreduce.map.output.key.field.separator"),
	}
	s.IgnoreKey = p.flag("stream.map.input.ignoreKey", s.InputFormat == "TextInputFormat")
	if p.class(PartitionerKey, "", "HashPartitioner", "KeyFieldBasedPartitioner") == "KeyFieldBasedPartitioner" {
		s.FieldPartition = p.keyFields("mapreduce.partition.keypartitioner.options")
		if n := p.count("num.key.fields.for.partition", 0, 0, math.MaxInt32); n > 0 {
			s.FieldPartition, _ = keyfield.Parse("-k1," + strconv.Itoa(n))
		}
	}
	if p.class("mapreduce.job.output.key.comparator.class", "", "KeyFieldBasedComparator") != "" {
		s.FieldOrder = p.keyFields("mapreduce.partition.keycomparator.options")
	}
	return s
}

func (p *parser) pipe(stage string) Pipe {
	return Pipe{
		InSeparator:  p.text("stream."+stage+".input.field.separator", "\t"),
		OutSeparator: p.separator("stream." + stage + ".output.field.separator"),
		KeyFields:    p.count("stream.num."+stage+".output.key.fields", 1, 1, math.MaxInt32),
	}
}

func (p *parser) keyFields(key string) *keyfield.Options {
	return value(p, key, &keyfield.Options{}, `options as for sort, such as "-k1,1 -k2,2nr"`, keyfield.Parse)
}
