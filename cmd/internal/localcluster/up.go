package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/config"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
)

// startTimeout is how long Up waits for the daemons to be ready.
const startTimeout = time.Minute

// Up makes or grows the cluster as o asks, starts whichever daemons are down,
// and returns once all are ready.
func (c *Cluster) Up(ctx context.Context, o Options) error {
	record, unlock, err := c.control(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return c.up(ctx, record, o)
}

func (c *Cluster) up(ctx context.Context, r *clusterdir.Record, o Options) error {
	if err := c.initialize(r); err != nil {
		return err
	}
	p := apply(r, o)
	for _, n := range c.Home.Running(r.Nodes) {
		if !addrAllowed(r, r.Nodes[0]) || !addrAllowed(r, n) || !inRange(r, n.HTTP) {
			return errors.New(
				`the cluster is running on other ports; run "tusk down" before changing --port or --port-base`)
		}
	}
	c.note(p.notes...)
	outdated := c.Home.Running(p.restart)
	if err := c.converge(ctx, r); err != nil || len(outdated) == 0 {
		return err
	}
	c.note("restarting the daemons whose settings changed, one at a time")
	for _, n := range outdated {
		err := c.stop(ctx, []clusterdir.Node{n}, graceful)
		if err == nil {
			err = c.converge(ctx, r)
		}
		if err != nil {
			return fmt.Errorf(`%w; some daemons may keep their old settings until "tusk down"`, err)
		}
	}
	return nil
}

// initialize gives a new cluster its superuser, and gives a stopped cluster a new credential if it
// has none. Deleting the credential is how a user makes a copy of TUSK_HOME into a separate
// cluster.
func (c *Cluster) initialize(r *clusterdir.Record) error {
	switch _, err := os.Stat(c.Home.CredentialFile()); {
	case len(r.Nodes) == 0:
		r.Superuser = config.User()
	case !errors.Is(err, fs.ErrNotExist) || len(c.Home.Running(r.Nodes)) > 0:
		return err
	default:
		c.note(`making a new cluster credential; issue those of users again, with "tusk user add --replace"`)
	}
	return CreateCredential(c.Home.CredentialFile())
}

// CreateCredential writes a new cluster credential to path, unless it exists.
func CreateCredential(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := durable.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	return durable.WriteFile(path, []byte(auth.NewSecret()+"\n"))
}

func (c *Cluster) note(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(c.Notes, "tusk:", line)
	}
}

// converge starts the daemons that are down, and waits until all are ready. It starts each daemon
// at most once. It keeps checking for daemons that are down, because one that was just killed may
// hold its lock a moment longer.
func (c *Cluster) converge(ctx context.Context, r *clusterdir.Record) error {
	started := map[string]*process{}
	for deadline := time.Now().Add(startTimeout); ; {
		if err := c.startMissing(ctx, r, started); err != nil {
			return err
		}
		n, why := c.firstUnready(ctx, r.Nodes)
		if !r.Created && n != r.Nodes[0] {
			r.Created = true
			if err := c.Home.Save(r); err != nil {
				return err
			}
		}
		if why == "" {
			return nil
		}
		for _, p := range started {
			if err := p.failure(); err != nil {
				return err
			}
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s %s is not ready after %s: %s (its log is %s)",
				n.Role, n.Name, startTimeout, why, c.Home.LogFile(n))
		}
		if err := backoff.Sleep(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// startMissing starts the daemons that are neither running nor in started. It binds and records all
// their addresses first, because each daemon's command line lists the namenodes' addresses.
func (c *Cluster) startMissing(ctx context.Context, r *clusterdir.Record, started map[string]*process) error {
	running := c.Home.Running(r.Nodes)
	b := binder{home: c.Home, record: r, allDown: len(running)+len(started) == 0}
	bound := make([]sockets, len(r.Nodes))
	var missing []int
	for i, n := range r.Nodes {
		if started[n.ID()] != nil || slices.Contains(running, n) {
			continue
		}
		s, err := b.bind(ctx, &r.Nodes[i])
		if err != nil {
			return err
		}
		defer s.close()
		bound[i], missing = s, append(missing, i)
	}
	if len(missing) == 0 {
		return nil
	}
	c.note(b.notes...)
	if err := c.Home.Save(r); err != nil {
		return err
	}
	for _, i := range missing {
		p, err := c.spawn(r, r.Nodes[i], bound[i])
		if err != nil {
			return err
		}
		started[p.node.ID()] = p
	}
	return nil
}

// firstUnready returns the first daemon that is not ready, and the reason. If all are ready, it
// returns a zero Node and "".
func (c *Cluster) firstUnready(ctx context.Context, nodes []clusterdir.Node) (clusterdir.Node, string) {
	for _, n := range nodes {
		health, err := probe(ctx, n)
		if err != nil {
			return n, "it does not answer"
		}
		if health.Waiting != "" {
			return n, health.Waiting
		}
	}
	return clusterdir.Node{}, ""
}

// probeTimeout keeps Status under a second, even if a daemon is frozen.
const probeTimeout = 700 * time.Millisecond

func probe(ctx context.Context, n clusterdir.Node) (httpserver.Health, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return httpserver.Probe(ctx, n.HTTP)
}
