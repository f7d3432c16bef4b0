package mrjob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/proto/jobpb"
)

const followEvery = 250 * time.Millisecond

func logsCommand(connect connector) *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs JOB [TASK]",
		Short: "Print what a job's tasks printed",
		Long: `Print what a job's attempts wrote to standard output and error, and why any
failed. TASK is the ID of a task or an attempt, or short, such as m3 or r0.`,
		Example: "  mrjob logs -f job_17982277113_0001 r0",
		Args:    jobArgs(1),
		RunE: withJobs(connect, func(cmd *cobra.Command, jobs *jobclient.Client, args []string) error {
			p := logPrinter{jobs: jobs, job: args[0], out: cmd.OutOrStdout(), seen: map[string]bool{}}
			if len(args) == 2 {
				p.task = taskID(args[0], args[1])
			}
			err := p.run(cmd.Context(), follow)
			switch {
			case cmd.Context().Err() != nil && follow:
				return nil
			case err == nil && len(p.seen) == 0 && p.task != "":
				return fmt.Errorf(`%s has no attempt of %s; "mrjob status --all" lists them`, p.job, args[1])
			case err == nil && p.current == "":
				cmd.PrintErrln("mrjob: no attempt has printed anything")
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the job ends")
	return cmd
}

var shortTask = regexp.MustCompile(`^([mr])_?(\d{1,6})$`)

func taskID(job, name string) string {
	if m := shortTask.FindStringSubmatch(name); m != nil {
		return fmt.Sprintf("task_%s_%s_%06s", strings.TrimPrefix(job, "job_"), m[1], m[2])
	}
	return name
}

// A logPrinter prints the logs of a job's attempts, each under a heading.
type logPrinter struct {
	jobs      *jobclient.Client
	job, task string
	out       io.Writer

	listed  jobclient.Cursor
	seen    map[string]bool
	open    []*openLog // the logs that may still grow
	current string     // the ID of the attempt whose log is being printed, under the last heading
	midLine bool
}

type openLog struct {
	jobreport.Attempt
	offset int64
	ended  bool
}

func (p *logPrinter) run(ctx context.Context, follow bool) error {
	defer p.endLine()
	for {
		// The job's state is read before its logs, so that if the state says that the job has
		// ended, the logs that are read next include every attempt.
		d, err := p.jobs.Describe(ctx, p.job)
		if err == nil {
			err = p.round(ctx)
		}
		if err != nil || !follow || d.GetJob().GetStatus().GetState() != jobpb.JobState_JOB_STATE_RUNNING {
			return err
		}
		if err := backoff.Sleep(ctx, followEvery); err != nil {
			return err
		}
	}
}

// round prints what the job's attempts have logged since its previous call.
func (p *logPrinter) round(ctx context.Context) error {
	attempts, err := p.jobs.Attempts(ctx, p.job, &p.listed)
	if err != nil {
		return err
	}
	for _, listed := range attempts {
		a := jobreport.NewAttempt(listed)
		if p.seen[a.ID] || p.task != "" && p.task != a.Task && p.task != a.ID {
			continue
		}
		p.seen[a.ID] = true
		if a.State != "SUCCEEDED" || listed.GetLogSize() > 0 {
			p.open = append(p.open, &openLog{Attempt: a})
		}
	}
	for _, log := range p.open {
		if err := p.drain(ctx, log); err != nil {
			return err
		}
	}
	p.open = slices.DeleteFunc(p.open, func(log *openLog) bool { return log.ended })
	return nil
}

// maxChunks is how many chunks of one attempt's log are printed before the next attempt's turn, so
// that an attempt which floods its log cannot hold up the others. That many chunks are more than a
// tasktracker keeps of a log.
const maxChunks = 4

func (p *logPrinter) drain(ctx context.Context, log *openLog) error {
	if log.State == "FAILED" {
		p.heading(log)
	}
	for range maxChunks {
		resp, err := p.jobs.ReadLog(ctx, log.ID, log.offset)
		if log.ended = errors.Is(err, errcode.NotFound); log.ended {
			return nil // the attempt ran under an earlier jobtracker, and its log is gone
		}
		if err != nil {
			return err
		}
		chunk := resp.GetChunk()
		if lost := chunk.GetOffset() - log.offset; lost > 0 {
			p.heading(log)
			p.endLine()
			fmt.Fprintf(p.out, "[%d bytes are no longer kept]\n", lost)
		}
		data := chunk.GetData()
		if log.offset = chunk.GetOffset() + int64(len(data)); len(data) == 0 {
			log.ended = resp.GetEnded()
			return nil
		}
		p.heading(log)
		if _, err := io.WriteString(p.out, jobreport.Text(string(data))); err != nil {
			return err
		}
		p.midLine = data[len(data)-1] != '\n'
	}
	return nil
}

func (p *logPrinter) heading(log *openLog) {
	if p.current == log.ID {
		return
	}
	p.endLine()
	p.current = log.ID
	title := log.ID + " on " + log.Node
	if log.Reason != "" {
		title += ", " + log.State + ": " + log.Reason
	}
	fmt.Fprintf(p.out, "==> %s <==\n", jobreport.Line(title))
}

func (p *logPrinter) endLine() {
	if p.midLine {
		fmt.Fprintln(p.out)
		p.midLine = false
	}
}
