package mrjob

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/examples"
	"github.com/tusk/tusk/internal/jobconf"
)

func jarCommand(connect func(context.Context) (client.Config, error)) *cobra.Command {
	var defines []string
	var opts mr.Options
	cmd := &cobra.Command{
		Use:   "jar JOB [-D key=value]... [--overwrite] IN... OUT",
		Short: "Run a job and wait for it",
		Long: `Run a job and wait for it. With no arguments, list the built-in jobs.

Each IN is a file, a folder or a glob. The folder OUT appears whole when the job
succeeds, or not at all. Ctrl-C kills the job.`,
		Example: `  mrjob jar wordcount /input.txt /output
  mrjob jar wordcount -D mapreduce.job.reduces=3 --overwrite '/logs/*.txt' /output`,
		DisableFlagsInUseLine: true,
	}
	cmd.Flags().StringArrayVarP(&defines, "define", "D", nil, "set a `key=value` of the job's configuration")
	cmd.Flags().BoolVar(&opts.Overwrite, "overwrite", false, "replace OUT if it is empty or an earlier job's output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return listJobs(cmd.OutOrStdout())
		}
		job, err := findJob(args[0])
		if err != nil {
			return err
		}
		if len(args) < 3 {
			return fmt.Errorf("%s needs an input and an output: mrjob jar %[1]s IN... OUT", job.Name())
		}
		opts.Inputs, opts.Output = args[1:len(args)-1], args[len(args)-1]
		if opts.Config, err = parseDefines(defines); err != nil {
			return err
		}
		cfg, err := connect(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), cfg, job, opts, cmd.ErrOrStderr())
	}
	return cmd
}

func listJobs(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, job := range examples.Jobs() {
		fmt.Fprintf(w, "%s\t%s\n", job.Name(), job.Summary())
	}
	return w.Flush()
}

func findJob(name string) (*mr.Job, error) {
	var names []string
	for _, job := range examples.Jobs() {
		if job.Name() == name {
			return job, nil
		}
		names = append(names, job.Name())
	}
	return nil, fmt.Errorf("there is no job named %q; the built-in jobs are: %s", name, strings.Join(names, ", "))
}

func parseDefines(defines []string) (map[string]string, error) {
	config := map[string]string{}
	for _, define := range defines {
		key, value, ok := strings.Cut(define, "=")
		if !ok || key == "" {
			return nil, fmt.Errorf("-D takes key=value, not %q", define)
		}
		config[key] = value
	}
	_, err := jobconf.Parse(config)
	return config, err
}
