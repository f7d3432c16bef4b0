// Package plan checks a job's paths and cuts its input into splits. It only
// reads the file system.
package plan

import (
	"context"
	"fmt"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/engine/splits"
	"github.com/tusk/tusk/internal/engine/store"
	"github.com/tusk/tusk/internal/jobconf"
	"github.com/tusk/tusk/proto/jobpb"
)

// A Split is one map's input, and the replicas that it is best read from.
type Split = splits.Split

// A Plan is what a job will read, and where it may write.
type Plan struct {
	Settings jobconf.Settings
	// Splits are in the order of their maps: longest first, as in Hadoop.
	Splits []Split
	// Nearest is the deepest folder above the output that exists. The submitter
	// must be able to write there, so temporary files can go there too.
	Nearest string
}

// Make plans a job as the user of files, or says why it cannot run.
func Make(ctx context.Context, files *client.Client, spec *jobpb.JobSpec) (*Plan, error) {
	settings, err := jobconf.Parse(spec.GetConfig())
	if err != nil {
		return nil, err
	}
	cluster := store.Cluster{Client: files}
	found, err := splits.Find(ctx, cluster, spec, settings)
	if err != nil {
		return nil, err
	}
	p := &Plan{Settings: settings}
	if p.Nearest, err = splits.CheckOutput(ctx, cluster, spec); err != nil {
		return nil, err
	}
	p.Splits, err = splits.Cut(ctx, cluster, spec, settings, found)
	return p, err
}

// Describe names a map's input for people.
func Describe(s *jobpb.Split) string {
	text := fmt.Sprintf("%s:%d+%d", s.GetPath(), s.GetOffset(), s.GetLength())
	if n := len(s.GetMore()); n > 0 {
		text += fmt.Sprintf(" and %d more", n)
	}
	return text
}
