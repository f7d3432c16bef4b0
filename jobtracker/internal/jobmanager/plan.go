package jobmanager

import (
	"cmp"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/inputformat/splits"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobfs"
	"github.com/tusk/tusk/jobtracker/internal/jobstore"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/jobtracker/internal/scheduler"
)

const (
	// maxTasks bounds the tasks of all running jobs, each of which takes memory.
	maxTasks = 2_000_000
	// maxPlanning bounds the jobs whose splits are being cut, which takes memory
	// before their tasks can be counted. The rest wait.
	maxPlanning = 16
)

// prepare plans a job, and saves its record with the plan.
func (t *Term) prepare(j *job, record *jobstorepb.Job) (*jobstorepb.Plan, error) {
	defer t.planning.take()()
	p, nearest, err := t.plan(j)
	if err != nil {
		return nil, err
	}
	if err := t.reserve(j, j.describe(p)); err != nil {
		return nil, err
	}
	record.ScratchDir = cmp.Or(record.GetScratchDir(), string(jobstore.ScratchIn(nearest, j.id)))
	return p, t.store.SavePlan(t.ctx, record, p)
}

// plan checks a job's paths as its submitter, and cuts its input into splits.
// Nearest is the deepest directory above the output that exists. The submitter must
// be able to write there, so temporary files can go there too.
func (t *Term) plan(j *job) (p *jobstorepb.Plan, nearest string, _ error) {
	settings, err := jobconf.Parse(j.spec.GetConfig())
	if err != nil {
		return nil, "", err
	}
	files := jobfs.Cluster{Client: t.store.Files.As(j.user)}
	found, err := splits.Find(t.ctx, files, j.spec, settings)
	if err != nil {
		return nil, "", err
	}
	if nearest, err = splits.CheckOutput(t.ctx, files, j.spec); err != nil {
		return nil, "", err
	}
	if j.spec.GetOverwrite() {
		if err := t.store.CheckOverwrite(t.ctx, j.user, j.spec.GetOutput()); err != nil {
			return nil, "", err
		}
	}
	cut, err := splits.Cut(t.ctx, files, j.spec, settings, found)
	if err != nil {
		return nil, "", err
	}
	p = &jobstorepb.Plan{}
	for _, split := range cut {
		m := &jobstorepb.PlannedMap{Split: split.Split}
		for _, r := range split.Replicas {
			m.Replicas = append(m.Replicas, &jobstorepb.Replica{Node: r.Node, Rack: r.Rack})
		}
		p.Maps = append(p.Maps, m)
	}
	return p, nearest, nil
}

// describe returns a job as the scheduler sees it.
func (j *job) describe(p *jobstorepb.Plan) scheduler.Job {
	inputs := make([][]scheduler.Location, len(p.GetMaps()))
	for i, m := range p.GetMaps() {
		for _, r := range m.GetReplicas() {
			inputs[i] = append(inputs[i], scheduler.Location{Node: r.GetNode(), Rack: r.GetRack()})
		}
	}
	return scheduler.Job{ID: j.id, User: j.user, Scheduling: j.settings.Scheduling, Platform: j.spec.GetPlatform(), Inputs: inputs, Reducers: j.settings.Reducers}
}

// reserve refuses a job that no worker could run, or that there is no room for.
func (t *Term) reserve(j *job, wanted scheduler.Job) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.sched.Check(wanted); err != nil {
		return err
	}
	tasks, others := len(wanted.Inputs)+wanted.Reducers, 0
	for _, other := range t.jobs {
		if !other.concluded {
			others += other.tasks
		}
	}
	if tasks+others > maxTasks {
		return errcode.Limit.Errorf("the job has %d tasks and those running %d, and the limit is %d in all; submit again when one has ended", tasks, others, maxTasks)
	}
	j.tasks = tasks
	return nil
}
