package mrjob

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobreport"
)

// shownAttempts is how many attempts "mrjob status" lists without --all.
const shownAttempts = 20

func listCommand(connect connector) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List running and finished jobs, newest first",
		Args:  cobra.NoArgs,
		RunE: withJobs(connect, func(cmd *cobra.Command, jobs *jobclient.Client, _ []string) error {
			summaries, err := jobs.List(cmd.Context())
			if err != nil {
				return err
			}
			list := make([]jobreport.Job, len(summaries))
			for i, s := range summaries {
				list[i] = jobreport.NewJob(s)
			}
			if asJSON {
				return output.JSON(cmd.OutOrStdout(), map[string][]jobreport.Job{"jobs": list})
			}
			table := output.Table(cmd.OutOrStdout())
			fmt.Fprintln(table, "JOB\tSTATE\tMAP\tREDUCE\tSUBMITTED\tELAPSED\tUSER\tNAME")
			for _, j := range list {
				fmt.Fprintf(table, "%s\t%s\t%d%%\t%d%%\t%s\t%s\t%s\t%s\n", j.ID, j.State, j.MapPercent, j.ReducePercent,
					j.Submitted.Local().Format(time.DateTime), jobreport.Elapsed(j.Submitted, j.Finished),
					jobreport.Line(j.User), jobreport.Line(j.Name))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func statusCommand(connect connector) *cobra.Command {
	var asJSON, all bool
	cmd := &cobra.Command{
		Use:   "status JOB",
		Short: "Show a job's progress, why it waits, its attempts and its counters",
		Args:  jobArgs(0),
		RunE: withJobs(connect, func(cmd *cobra.Command, jobs *jobclient.Client, args []string) error {
			described, err := jobs.Describe(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			attempts, err := jobs.Attempts(cmd.Context(), args[0], &jobclient.Cursor{})
			if err != nil {
				return err
			}
			out, d := cmd.OutOrStdout(), jobreport.NewDetails(described, attempts)
			if asJSON {
				return output.JSON(out, d)
			}
			err = errors.Join(printJob(out, d), printAttempts(out, d.Attempts, all))
			fmt.Fprintln(out)
			jobreport.PrintCounters(out, described.GetJob().GetStatus().GetCounters())
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with every attempt")
	cmd.Flags().BoolVar(&all, "all", false, "list every attempt")
	return cmd
}

func printJob(w io.Writer, d jobreport.Details) error {
	tasks := func(percent int32, t jobreport.Tasks) string {
		line := fmt.Sprintf("%d%%: %d done, %d running, %d pending", percent, t.Done, t.Running, t.Pending)
		if t.Waiting != "" {
			line += " (" + t.Waiting + ")"
		}
		return line
	}
	table := output.Table(w)
	for _, row := range [][2]string{
		{"Job", d.ID},
		{"Name", d.Name},
		{"User", d.User},
		{"Priority", d.Priority},
		{"State", d.State},
		{"Submitted", d.Submitted.Local().Format(time.DateTime)},
		{"Elapsed", jobreport.Elapsed(d.Submitted, d.Finished).String()},
		{"Input", strings.Join(d.Inputs, " ")},
		{"Output", d.Output},
		{"Maps", tasks(d.MapPercent, d.Maps)},
		{"Reduces", tasks(d.ReducePercent, d.Reduces)},
	} {
		fmt.Fprintf(table, "%s:\t%s\n", row[0], jobreport.Line(row[1]))
	}
	err := table.Flush()
	if d.Failure != "" {
		fmt.Fprintf(w, "\nFailure: %s\n", jobreport.Text(d.Failure))
	}
	return err
}

// printAttempts lists a job's attempts. Unless all is set it lists at most shownAttempts, with
// failed and running attempts first.
func printAttempts(w io.Writer, attempts []jobreport.Attempt, all bool) error {
	if len(attempts) == 0 {
		return nil
	}
	shown := attempts
	if !all && len(attempts) > shownAttempts {
		rank := func(a jobreport.Attempt) int {
			return slices.Index([]string{"FAILED", "RUNNING", "KILLED", "SUCCEEDED"}, a.State)
		}
		slices.SortStableFunc(attempts, func(a, b jobreport.Attempt) int { return rank(a) - rank(b) })
		shown = attempts[:shownAttempts]
	}
	table := output.Table(w)
	fmt.Fprintln(table, "\nATTEMPT\tNODE\tSTATE\tDONE\tELAPSED\tNOTE")
	for _, a := range shown {
		note := cmp.Or(a.Reason, a.Status)
		if a.Speculative {
			note = "(speculative) " + note
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d%%\t%s\t%.200s\n", a.ID, jobreport.Line(a.Node), a.State, a.Percent,
			jobreport.Elapsed(a.Started, a.Finished), jobreport.Line(note))
	}
	err := table.Flush()
	if rest := len(attempts) - len(shown); rest > 0 {
		fmt.Fprintf(w, "and %d more; --all lists them\n", rest)
	}
	return err
}
