package task

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/mapout"
	"github.com/tusk/tusk/internal/engine/sorted"
	"github.com/tusk/tusk/internal/engine/splits"
	"github.com/tusk/tusk/internal/engine/store"
	"github.com/tusk/tusk/internal/fspath"
	"github.com/tusk/tusk/internal/jobconf"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// LocalJob is the ID of every job that runs within a process.
const LocalJob jobid.Job = "job_0_0000"

// RunLocal runs a job's tasks in turn, once each, on local files. They all work
// in dir. The output appears only if all succeed.
func RunLocal(ctx context.Context, job *jobpb.JobSpec, dir string, code Code) (counter.Set, error) {
	l := &localRun{job: job, dir: dir, code: code, counters: counter.Set{}}
	var err error
	if l.settings, err = jobconf.Parse(job.GetConfig()); err != nil {
		return nil, err
	}
	found, err := splits.Find(ctx, store.Local{}, job, l.settings)
	if err != nil {
		return nil, err
	}
	nearest, err := splits.CheckOutput(ctx, store.Local{}, job)
	if err != nil {
		return nil, err
	}
	if l.splits, err = splits.Cut(ctx, store.Local{}, job, l.settings, found); err != nil {
		return nil, err
	}
	if l.scratch, err = os.MkdirTemp(nearest, "_tusk-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(l.scratch)
	return l.counters, l.run(ctx)
}

type localRun struct {
	job          *jobpb.JobSpec
	settings     jobconf.Settings
	splits       []splits.Split
	dir, scratch string
	code         Code
	counters     counter.Set
}

func (l *localRun) staged() string { return filepath.Join(l.scratch, "output") }

func (l *localRun) mapOutput(i int) string { return filepath.Join(l.dir, ".map-"+strconv.Itoa(i)) }

func (l *localRun) run(ctx context.Context) error {
	for i, s := range l.splits {
		if err := l.attempt(ctx, jobid.Map, i, s.Split); err != nil {
			return fmt.Errorf("the map of %s:%d+%d failed: %w", s.GetPath(), s.GetOffset(), s.GetLength(), err)
		}
		l.counters[counter.LaunchedMaps]++
	}
	for i := range l.settings.Reducers {
		if err := l.attempt(ctx, jobid.Reduce, i, nil); err != nil {
			return fmt.Errorf("reducer %d failed: %w", i, err)
		}
		l.counters[counter.LaunchedReduces]++
	}
	return l.publish()
}

// publish puts the staged output in its place. If it cannot, the old one stays.
func (l *localRun) publish() error {
	// The old one waits beside the scratch folder, to outlast it if it cannot be put back.
	output, old := l.job.GetOutput(), l.scratch+"-replaced"
	err := errors.Join(os.MkdirAll(l.staged(), 0o755), os.WriteFile(filepath.Join(l.staged(), fspath.SuccessName), nil, 0o644), os.MkdirAll(filepath.Dir(output), 0o755))
	if err != nil {
		return err
	}
	replacing := l.job.GetOverwrite() && os.Rename(output, old) == nil // if there is one and it stays, the next fails
	if err = os.Rename(l.staged(), output); err != nil && replacing {
		return errors.Join(err, os.Rename(old, output))
	}
	_ = os.RemoveAll(old) // the job has ended, whatever is left
	return err
}

func (l *localRun) attempt(ctx context.Context, kind jobid.Kind, index int, split *jobpb.Split) error {
	id := jobid.Attempt{Task: jobid.Task{Job: LocalJob, Kind: kind, Index: index}}
	spec := &jobpb.TaskSpec{Job: l.job, Maps: int32(len(l.splits)), Split: split, OutputDir: l.staged()}
	a := NewAttempt(id, spec, l.settings, store.Local{})
	a.Dir, a.uri, a.mapOutput = l.dir, "file://", l.mapOutput(index)
	a.fetch = func(context.Context) ([]sorted.Run, error) { return l.partition(index) }
	err := a.run(ctx, l.code)
	l.counters.Add(a.counters.List())
	return errors.Join(err, context.Cause(ctx))
}

func (l *localRun) partition(p int) ([]sorted.Run, error) {
	runs := make([]sorted.Run, len(l.splits))
	for i := range runs {
		var err error
		if runs[i], err = mapout.RunOf(l.mapOutput(i), p); err != nil {
			return nil, err
		}
	}
	return runs, nil
}
