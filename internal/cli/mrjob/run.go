package mrjob

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/client/mr"
)

const (
	// killTimeout is how long Ctrl-C waits to hear that the job has ended.
	killTimeout = 10 * time.Second
	// lineEvery is the least time between two lines of a running job's progress.
	lineEvery = time.Second
)

// run submits a job and follows it to its end. The end of ctx kills it.
func run(ctx context.Context, cfg client.Config, job *mr.Job, opts mr.Options, stderr io.Writer) error {
	cluster, err := mr.Dial(cfg)
	if err != nil {
		return err
	}
	defer cluster.Close()
	r, err := cluster.Submit(ctx, job, opts)
	if err != nil {
		return err
	}
	fmt.Fprintln(stderr, "Running job:", r.ID())

	p := progress{out: stderr}
	status, err := r.Wait(ctx, p.show)
	if err != nil && ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), killTimeout)
		defer cancel()
		if err := r.Kill(ctx); err != nil {
			return fmt.Errorf("%s could not be killed, and may still run: %w", r.ID(), err)
		}
		status, err = r.Wait(ctx, p.show)
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(stderr, "Job", r.ID(), "completed successfully")
	printCounters(stderr, status.Counters)
	return nil
}

// progress prints a line whenever there is something new to say.
type progress struct {
	out           io.Writer
	line, waiting string
	printed       time.Time
}

func (p *progress) show(s mr.Status) {
	line := fmt.Sprintf(" map %d%% reduce %d%%", s.MapPercent, s.ReducePercent)
	if line != p.line && (s.State != mr.Running || time.Since(p.printed) >= lineEvery) {
		p.line, p.printed = line, time.Now()
		fmt.Fprintln(p.out, line)
	}
	if s.Waiting != p.waiting && s.Waiting != "" {
		fmt.Fprintln(p.out, "Waiting:", s.Waiting)
	}
	p.waiting = s.Waiting
}

func printCounters(w io.Writer, counters []mr.Total) {
	fmt.Fprintln(w, "Counters:", len(counters))
	for i, c := range counters {
		if i == 0 || c.Group != counters[i-1].Group {
			fmt.Fprintf(w, "\t%s\n", c.Group)
		}
		fmt.Fprintf(w, "\t\t%s=%d\n", c.Name, c.Value)
	}
}
