package mr

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/mapred/jobconf"
)

// declareFlags declares the options that every program has.
func (d *Driver) declareFlags() {
	f, o := d.Flags, &d.options
	f.SetOutput(io.Discard)
	f.Func("D", "set a `key=value` of the job's configuration", func(s string) error {
		key, value, ok := strings.Cut(s, "=")
		if !ok || key == "" {
			return errors.New("it takes key=value")
		}
		o.Config[jobconf.Modern(key)] = value
		return nil
	})
	f.Func("conf", "read configuration from Hadoop's XML in `file`; -D overrides it", d.conf.ReadFile)
	list := func(to *[]string) func(string) error {
		return func(s string) error {
			*to = append(*to, strings.Split(s, ",")...)
			return nil
		}
	}
	f.Func("files", "give every task these `files`: a comma list of PATH[#NAME], local or hdfs://", list(&o.Files))
	f.Func("archives", "give every task these `archives`, unpacked", list(&o.Archives))
	f.BoolVar(&o.Overwrite, "overwrite", false, "replace the output if it is empty or an earlier job's")
	f.BoolVar(&d.detach, "detach", false, "print the job's ID and return at once")
	f.BoolVar(&d.local, "local", false, "run in this process, on local files, with no cluster")
	f.StringVar(&o.TaskBinary, "task-binary", "",
		"run tasks with the copy of this program at `path`, built for the workers")
}

// Parse parses the command line, in which options may come before, between or after the operands. It returns the
// options that apply to every job, with non-nil maps, and the operands. There must be at least least operands and,
// unless most is negative, at most most. Program.Drive should return any error from Parse.
func (d *Driver) Parse(least, most int) (opts Options, operands []string, err error) {
	for args := d.spreadDefines(); len(args) > 0; {
		err := d.Flags.Parse(args)
		rest := d.Flags.Args()
		if errors.Is(err, flag.ErrHelp) {
			return Options{}, nil, err
		} else if err != nil {
			if strings.HasPrefix(err.Error(), "flag provided but not defined") {
				// Name the option as the user typed it. Package flag's message shows only one dash.
				err = fmt.Errorf("unknown option %s", args[len(args)-len(rest)-1])
			}
			return Options{}, nil, errcode.Invalid.Errorf(`%v; see "%s --help"`, err, d.Flags.Name())
		}
		if len(rest) == 0 || len(rest) < len(args) && args[len(args)-len(rest)-1] == "--" {
			operands = append(operands, rest...)
			break
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	switch n := len(operands); {
	case n < least:
		return Options{}, nil, errcode.Invalid.Errorf("too few arguments; the usage is: %s", d.usage())
	case most >= 0 && n > most:
		return Options{}, nil, errcode.Invalid.Errorf("stray argument %q; the usage is: %s", operands[most], d.usage())
	case d.detach && d.local:
		return Options{}, nil, errcode.Invalid.Errorf("--detach needs a cluster, so it cannot go with --local")
	case d.detach && !d.program.Detachable:
		return Options{}, nil, errcode.Invalid.Errorf("%s runs one job after another, so it cannot detach", d.program.Name)
	}
	d.options.Config = jobconf.Modernize(expand(d.conf), d.options.Config)
	_, err = jobconf.Parse(d.options.Config)
	return d.options.clone(), operands, err
}

// spreadDefines returns the arguments with each -Dkey=value split into the two arguments -D and key=value.
func (d *Driver) spreadDefines() (args []string) {
	for i, arg := range d.args {
		if arg == "--" {
			return append(args, d.args[i:]...)
		}
		if define, ok := strings.CutPrefix(arg, "-D"); ok && strings.Index(define, "=") > 0 {
			args = append(args, "-D", define)
		} else {
			args = append(args, arg)
		}
	}
	return args
}

func expand(conf hadoopxml.Conf) map[string]string {
	expanded := map[string]string{}
	for key := range conf {
		expanded[key] = conf.Get(key)
	}
	return expanded
}

func (d *Driver) usage() string { return d.Flags.Name() + " [OPTION]... " + d.program.Operands }

func (d *Driver) printUsage() {
	const format = "%s: %s\n\nUsage: %s\n\nOptions, with one dash or two:\n"
	fmt.Fprintf(d.Stdout, format, d.program.Name, d.program.Summary, d.usage())
	d.Flags.SetOutput(d.Stdout)
	d.Flags.PrintDefaults()
}
