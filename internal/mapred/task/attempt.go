package task

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/internal/mapred/inputformat"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobfs"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/spill"
	"github.com/tusk/tusk/proto/jobpb"
)

// Code is a job's code, which runs one attempt.
type Code func(context.Context, *Attempt) error

// An Attempt is one run of a task, as the job's code sees it.
type Attempt struct {
	ID       jobid.Attempt
	Spec     *jobpb.TaskSpec
	Settings jobconf.Settings
	// Dir is the working directory, which holds the job's files.
	Dir string
	// Input reads a map's split.
	Input *inputformat.Reader
	Meter

	// Cluster is the client of the cluster's file system. It is nil unless a tasktracker started the attempt.
	Cluster *client.Client
	// AwaitCommit blocks until the attempt may commit its output with its Java job's own OutputCommitter. If another
	// attempt of the task has asked first, this one is killed instead. AwaitCommit is only for an attempt that a
	// tasktracker has started.
	AwaitCommit func()
	// SideFiles is set by a map that, besides its output for the reducers, has written files to Spec.OutputDir. Those
	// files must be committed.
	SideFiles bool

	files     jobfs.Store
	uri       string // the URI of the file system in the field files, such as "hdfs://host:port"
	mapOutput string // the path at which a map writes its output file
	fetch     func(context.Context) ([]spill.Run, error)

	mu       sync.Mutex
	counters counters.Set
}

// NewAttempt returns an attempt that can only read its split, as when sampling a job's input. Attempts that run are
// created by RunIfTask and RunLocal.
func NewAttempt(id jobid.Attempt, spec *jobpb.TaskSpec, settings jobconf.Settings, files jobfs.Store) *Attempt {
	cut := inputformat.Layout(spec.GetJob(), int(spec.GetSplit().GetLayout())).GetCut()
	return &Attempt{
		ID: id, Spec: spec, Settings: settings, files: files, counters: counters.Set{},
		Input: inputformat.NewReader(files, spec.GetSplit(), cut, settings.Input),
	}
}

// Count adds n to a counter. It may be called from any goroutine.
func (a *Attempt) Count(name counters.Name, n int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.counters[name] += n
}

// IsLast reports whether the attempt writes part of the job's output: it is a reducer, or a map of a job with no
// reducers.
func (a *Attempt) IsLast() bool { return a.ID.Kind == jobid.Reduce || a.Settings.Reducers == 0 }

// Config returns the job's configuration, plus the keys that Hadoop sets for each task, such as
// mapreduce.task.attempt.id.
func (a *Attempt) Config() map[string]string {
	job := a.Spec.GetJob()
	conf := map[string]string{"mapreduce.job.name": job.GetName(), "mapreduce.job.user.name": a.Spec.GetUser()}
	maps.Copy(conf, job.GetConfig())
	maps.Copy(conf, map[string]string{
		"fs.defaultFS":                                a.uri,
		"mapreduce.job.id":                            string(a.ID.Job),
		"mapreduce.task.id":                           a.ID.Task.String(),
		"mapreduce.task.attempt.id":                   a.ID.String(),
		"mapreduce.task.partition":                    strconv.Itoa(a.ID.Index),
		"mapreduce.task.ismap":                        strconv.FormatBool(a.ID.Kind == jobid.Map),
		"mapreduce.input.fileinputformat.inputdir":    strings.Join(job.GetInputs(), ","),
		"mapreduce.output.fileoutputformat.outputdir": a.uri + job.GetOutput(),
		jobconf.MapsKey:                               strconv.Itoa(int(a.Spec.GetMaps())),
		jobconf.ReducersKey:                           strconv.Itoa(a.Settings.Reducers),
	})
	if split := a.Spec.GetSplit(); split != nil {
		conf["mapreduce.map.input.file"] = a.uri + split.GetPath()
		conf["mapreduce.map.input.start"] = strconv.FormatInt(split.GetOffset(), 10)
		conf["mapreduce.map.input.length"] = strconv.FormatInt(split.GetLength(), 10)
	}
	return conf
}

func (a *Attempt) run(ctx context.Context, code Code) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if a.IsLast() && !a.Spec.GetJob().GetJava().GetOwnCommitter() {
		if err := a.files.Mkdir(ctx, a.Spec.GetOutputDir(), 0o755); err != nil {
			return err
		}
	}
	if err := code(ctx, a); err != nil {
		return err
	}
	if a.ID.Kind == jobid.Map {
		a.Count(counters.BytesRead, a.Input.Done)
		a.Count(counters.FSBytesRead, a.Input.Fetched)
	}
	if a.Input.Skipped > 0 {
		a.Count(counters.SkippedLines, a.Input.Skipped)
	}
	return a.counters.Check()
}
