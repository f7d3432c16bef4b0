package streaming

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobconf"
)

const summary = "run a job whose mapper and reducer are commands"

// Program is the job program behind "mrjob streaming". It accepts the options of Hadoop Streaming.
var Program = &mr.Program{
	Name: "streaming", Summary: summary, Operands: "-input IN -output OUT -mapper COMMAND -reducer COMMAND",
	Jobs: []*mr.Job{define(jobconf.Streaming{})}, Drive: drive, Detachable: true,
}

func drive(ctx context.Context, d *mr.Driver) error {
	given := declare(d)
	opts, _, err := d.Parse(0, 0)
	if err != nil {
		return err
	}
	if opts.Inputs, opts.Output = given.Inputs, given.Output; len(opts.Inputs) == 0 || opts.Output == "" {
		return errcode.Invalid.Errorf(`-input and -output are required; see "%s --help"`, d.Flags.Name())
	}
	maps.Copy(opts.Config, given.Config)
	for _, key := range commandKeys {
		opts.Config[key] = useShipped(opts.Config[key], opts.Files)
	}
	settings, err := complete(opts.Config)
	if err != nil {
		return err
	}
	_, err = d.Run(ctx, define(settings), opts)
	return err
}

// declare adds streaming's options to the driver's flags. Parsing the flags then fills in the
// returned Options.
func declare(d *mr.Driver) *mr.Options {
	f, o := d.Flags, &mr.Options{Config: map[string]string{}}
	f.Func("input", "read this `path`, glob or comma list; it may be repeated", func(s string) error {
		o.Inputs = append(o.Inputs, s)
		return nil
	})
	f.StringVar(&o.Output, "output", "", "make this `directory`")
	for _, option := range []struct{ name, key, usage string }{
		{"mapper", jobconf.MapperKey, "map with this `command`, which gets no shell"},
		{"combiner", jobconf.CombinerKey, "combine with this `command`"},
		{"reducer", jobconf.ReducerKey, "reduce with this `command`, or with aggregate, or NONE"},
		{"numReduceTasks", jobconf.ReducersKey, "use this `number` of reducers"},
		{"inputformat", jobconf.InputFormatKey, "read with the format of this `class`"},
		{"outputformat", jobconf.OutputFormatKey, "write with the format of this `class`"},
		{"partitioner", jobconf.PartitionerKey, "partition with this `class`: KeyFieldBasedPartitioner"},
	} {
		f.Func(option.name, option.usage, func(s string) error {
			o.Config[option.key] = s
			return nil
		})
	}
	f.Func("cmdenv", "give the commands this `NAME=value`", func(s string) error {
		name, value, ok := strings.Cut(s, "=")
		if o.Config[jobconf.EnvPrefix+name] = value; !ok || name == "" {
			return errors.New("it takes NAME=value")
		}
		return nil
	})
	f.BoolFunc("lazyOutput", "make no empty part files", func(s string) error { return f.Set("D", jobconf.LazyKey+"="+s) })
	declareOld(d)
	return o
}

// declareOld adds the options of Hadoop Streaming that are older names for other options, or that
// Tusk ignores or refuses.
func declareOld(d *mr.Driver) {
	f := d.Flags
	f.BoolFunc("background", "the same as --detach", func(s string) error { return f.Set("detach", s) })
	for old, name := range map[string]string{"file": "files", "jobconf": "D"} {
		f.Func(old, "the same as -"+name, func(s string) error { return f.Set(name, s) })
	}
	for old, name := range map[string]string{"cacheFile": "files", "cacheArchive": "archives"} {
		f.Func(old, "the same as -"+name+", for a `path` in the cluster", func(s string) error {
			if strings.HasPrefix(s, "/") {
				s = "hdfs://" + s
			}
			return f.Set(name, s)
		})
	}
	f.Bool("verbose", false, "has no effect")
	for _, name := range []string{"jt", "libjars", "mapdebug", "reducedebug"} {
		f.Func(name, "has no effect", func(string) error {
			_, err := fmt.Fprintf(d.Stderr, "Warning: -%s has no effect\n", name)
			return err
		})
	}
	f.Func("io", "only text is supported", func(s string) error {
		if !strings.EqualFold(s, "text") {
			return errors.New("only text is supported")
		}
		return nil
	})
	f.Func("inputreader", "not supported", func(string) error {
		return errors.New("it names Java code; cut records with -D textinputformat.record.delimiter=END")
	})
}

var commandKeys = []string{jobconf.MapperKey, jobconf.CombinerKey, jobconf.ReducerKey}

// complete adds to config the keys that follow from the options, such as zero reducers for
// "-reducer NONE", and returns the parsed streaming settings.
func complete(config map[string]string) (jobconf.Streaming, error) {
	for _, key := range commandKeys {
		command := config[key]
		if m := javaClass.FindStringSubmatch(command); m != nil {
			if command = ""; !identityClass.MatchString(m[0]) {
				const format = `%s is a Java class; give a command, or run Hadoop's streaming jar with "hadoop jar"`
				return jobconf.Streaming{}, errcode.Unsupported.Errorf(format, m[0])
			}
		}
		config[key] = command
	}
	if config[jobconf.ReducerKey] == "NONE" {
		config[jobconf.ReducerKey], config[jobconf.ReducersKey] = "", "0"
	}
	config[jobconf.NewAPIKey] = "false"
	settings, err := jobconf.Parse(config)
	return settings.Streaming, err
}
