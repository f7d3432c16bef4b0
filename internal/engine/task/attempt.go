package task

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/engine/shuffle"
	"github.com/tusk/tusk/internal/jobconf"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// An Attempt is one run of a task, as the job's code sees it. Its methods are
// for one goroutine.
type Attempt struct {
	ID       jobid.Attempt
	Spec     *jobpb.TaskSpec
	Settings jobconf.Settings
	Counters counter.Set

	start    *jobpb.TaskStart
	files    *client.Client
	dir      string // the working folder, which goes when the attempt ends
	reporter *reporter
	offers   <-chan shuffle.Offer
	fetched  chan<- struct{}
	gauge    atomic.Pointer[func() float64] // the share of the work that is done
}

func newAttempt(start *jobpb.TaskStart, r *reporter, offers <-chan shuffle.Offer, fetched chan<- struct{}) (*Attempt, error) {
	err := checkVersion(start)
	if err != nil {
		return nil, err
	}
	a := &Attempt{Spec: start.GetSpec(), Counters: counter.Set{}, start: start, reporter: r, offers: offers, fetched: fetched}
	a.measure(func() float64 { return 0 })
	if a.ID, err = jobid.ParseAttempt(a.Spec.GetAttemptId()); err != nil {
		return nil, err
	}
	if a.Settings, err = jobconf.Parse(a.Spec.GetJob().GetConfig()); err != nil {
		return nil, err
	}
	if a.dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	a.files, err = client.New(client.Config{
		Namenodes:  start.GetNamenodes(),
		Credential: start.GetCredential(),
		User:       a.Spec.GetUser(),
		Node:       start.GetNode(),
	})
	return a, err
}

func (a *Attempt) measure(gauge func() float64) { a.gauge.Store(&gauge) }

func (a *Attempt) run(code func(context.Context, *Attempt) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	var progress sync.WaitGroup
	progress.Go(func() { a.reporter.sendProgress(ctx, func() float64 { return (*a.gauge.Load())() }) })
	err := code(ctx, a)
	cancel()
	progress.Wait()
	return errors.Join(err, a.Counters.Check())
}
