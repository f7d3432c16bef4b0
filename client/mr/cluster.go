package mr

import (
	"errors"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/mapred/jobclient"
)

// A Cluster is a connection to a cluster's active jobtracker, which it follows through failovers. It is safe for
// concurrent use.
type Cluster struct {
	files *client.Client
	jobs  *jobclient.Client
}

// Dial returns a Cluster, which connects on first use.
func Dial(cfg client.Config) (*Cluster, error) {
	files, err := client.New(cfg)
	if err != nil {
		return nil, err
	}
	cfg.User = files.User()
	jobs, err := jobclient.Dial(cfg)
	if err != nil {
		return nil, errors.Join(err, files.Close())
	}
	return &Cluster{files: files, jobs: jobs}, nil
}

// Files returns the cluster's file system. It is closed with the Cluster.
func (c *Cluster) Files() *client.Client { return c.files }

// Close ends all calls in progress. Jobs that were submitted keep running.
func (c *Cluster) Close() error { return errors.Join(c.jobs.Close(), c.files.Close()) }
