package mrjob

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/proto/jobpb"
)

// withJobs returns a command's body that connects to the jobtracker and then calls run.
func withJobs(
	connect connector, run func(*cobra.Command, *jobclient.Client, []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, err := connect(cmd.Context())
		if err != nil {
			return err
		}
		jobs, err := jobclient.Dial(cfg)
		if err != nil {
			return err
		}
		defer jobs.Close()
		return run(cmd, jobs, args)
	}
}

// jobArgs returns a validator that accepts a job's ID, followed by at most more further arguments.
func jobArgs(more int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 1+more {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		if _, err := jobid.ParseJob(args[0]); err != nil {
			return fmt.Errorf(`%w; "mrjob list" shows them`, err)
		}
		return nil
	}
}

func killCommand(connect connector) *cobra.Command {
	return &cobra.Command{
		Use:   "kill JOB",
		Short: "Stop a job, leaving no output",
		Args:  jobArgs(0),
		RunE: withJobs(connect, func(cmd *cobra.Command, jobs *jobclient.Client, args []string) error {
			if err := jobs.Kill(cmd.Context(), args[0]); err != nil {
				return err
			}
			d, err := jobs.Describe(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if status := d.GetJob().GetStatus(); status.GetState() != jobpb.JobState_JOB_STATE_KILLED {
				return fmt.Errorf("%s had ended already: it %s", args[0], strings.ToLower(jobreport.State(status)))
			}
			fmt.Fprintln(cmd.OutOrStdout(), "Killed job", args[0])
			return nil
		}),
	}
}

func waitCommand(connect connector) *cobra.Command {
	return &cobra.Command{
		Use:   "wait JOB",
		Short: "Follow a job to its end; exit 0 only if it succeeds",
		Long:  "Follow a job to its end, and exit 0 only if it succeeds. An interrupt leaves the job running.",
		Args:  jobArgs(0),
		RunE: withJobs(connect, func(cmd *cobra.Command, jobs *jobclient.Client, args []string) error {
			id := args[0]
			watch := func(ctx context.Context, see func(*jobpb.JobStatus)) error { return jobs.Watch(ctx, id, see) }
			status, err := jobreport.Follow(cmd.Context(), cmd.ErrOrStderr(), id, watch)
			switch {
			case err == nil:
				return jobreport.Err(id, status)
			case cmd.Context().Err() != nil:
				return fmt.Errorf(`stopped waiting; %s carries on until "mrjob kill"`, id)
			}
			return err
		}),
	}
}
