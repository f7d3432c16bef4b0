package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// Retire stops the daemon at addr, with any other daemon of the same name, and drops them from the
// cluster's record. It renames their directories, so that a later daemon of that name starts empty.
// Retire does nothing, and reports false, unless the given namenodes are those of this local
// cluster.
func (c *Cluster) Retire(ctx context.Context, namenodes []string, role clusterdir.Role, addr string) (bool, error) {
	// The given namenodes count as the local cluster's only if one of them is a daemon of this home
	// that is running. A matching address is not enough, because another cluster may be using the
	// addresses while the local cluster is down.
	serves := func(n clusterdir.Node) bool { return slices.Contains(namenodes, n.Addr) }
	if r, err := c.Home.Load(); err != nil || !slices.ContainsFunc(c.Home.Running(r.Nodes), serves) {
		return false, err
	}
	r, unlock, err := c.control(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	i := slices.IndexFunc(r.Nodes, func(n clusterdir.Node) bool { return n.Role == role && n.Addr == addr })
	if i < 0 {
		return false, nil
	}
	var gone, kept []clusterdir.Node
	for _, n := range r.Nodes {
		if n.Name == r.Nodes[i].Name {
			gone = append(gone, n)
		} else {
			kept = append(kept, n)
		}
	}
	if err := c.stop(ctx, gone, graceful); err != nil {
		return false, err
	}
	for _, n := range gone {
		dir := c.Home.DataDir(n)
		aside := dir + ".retired-" + time.Now().UTC().Format("20060102-150405.000")
		if err := durable.Rename(dir, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		} else if err == nil && n.Role == role {
			c.note(fmt.Sprintf("the data of %s is now in %s", n.Name, aside))
		}
	}
	r.Nodes = kept
	return true, c.Home.Save(r)
}

// WhileDown runs f if no daemon is running, and keeps daemons from being started until f returns.
func (c *Cluster) WhileDown(ctx context.Context, f func(*clusterdir.Record) error) error {
	r, unlock, err := c.control(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if len(c.Home.Running(r.Nodes)) > 0 {
		return errors.New(`the local cluster is running; run "tusk down" first`)
	}
	return f(r)
}
