package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tusk/tusk/cmd/internal/doctor"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/base/buildinfo"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check each node from here, and say how to fix what is wrong",
		Long: `Check from this machine that each node can be reached and is ready, and compare
its release and clock with those here, and look at its disks. Say how each worker
confines tasks. Exit with 0 only if all is well. It starts nothing, and changes
nothing.`,
		Args: cobra.NoArgs,
	}
	cluster := clusterFlag(cmd.Flags(), findCluster)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := cluster(cmd.Context())
		if err != nil {
			return err
		}
		secret := auth.Secret(cfg.Credential)
		if secret.User() != "" {
			cmd.PrintErrln("tusk: a user's credential shows no tasktrackers, releases, clocks or disks")
		}
		problems, err := writeFindings(cmd.OutOrStdout(), doctor.Examine(cmd.Context(), cfg.Namenodes, secret))
		if err == nil && problems > 0 {
			return output.ExitStatus(1)
		}
		return err
	}
	return cmd
}

// writeFindings prints the table of daemons and the problems found, and returns the number of
// problems.
func writeFindings(w io.Writer, f *doctor.Findings) (int, error) {
	problems := f.Problems()
	table := output.Table(w)
	fmt.Fprintln(table, "NAME\tROLE\tADDRESS\tRELEASE\tCLOCK\tFREE\tSTATE")
	for _, n := range f.Nodes {
		version, clock, free, state := "-", "-", "-", "ok"
		if n.About != nil {
			version, clock = n.About.Version, n.Skew().Round(10*time.Millisecond).String()
		}
		if n.About != nil && len(n.About.Disks) > 0 {
			fullest := slices.MinFunc(n.About.Disks, func(a, b httpserver.Disk) int { return cmp.Compare(a.Free, b.Free) })
			free = humanize.IBytes(uint64(fullest.Free))
		}
		if n.Health.Leader {
			state = "leader"
		}
		for _, p := range n.Problems(buildinfo.Version()) {
			state, problems = "PROBLEM", append(problems, fmt.Sprintf("%s %s: %s", n.Role, n.Name, p))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", n.Name, n.Role, n.Addr, version, clock, free, state)
	}
	fmt.Fprintln(table)
	for _, note := range f.Confinement() {
		fmt.Fprintln(table, note)
	}
	if note := f.Retention(); note != "" {
		fmt.Fprintln(table, note)
	}
	if len(problems) == 0 {
		fmt.Fprintln(table, "All is well.")
	}
	for _, p := range problems {
		fmt.Fprintln(table, "-", p)
	}
	return len(problems), table.Flush()
}
