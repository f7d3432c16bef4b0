package fsshell

import (
	"context"
	"io"
	"io/fs"
	"iter"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// A remote is the filesystem of a cluster.
type remote struct {
	ctx    context.Context
	config client.Config
	files  *client.Client
	admin  *failover.Conn // nil until needed
}

func (r *remote) close() {
	_ = r.files.Close()
	if r.admin != nil {
		_ = r.admin.Close()
	}
}

// namenode returns the means to make calls that the client has no use for.
func (r *remote) namenode() (_ context.Context, _ *failover.Conn, err error) {
	if r.admin == nil {
		r.admin, err = failover.Dial(r.config.Namenodes, auth.Secret(r.config.Credential))
	}
	return rpc.WithUser(r.ctx, r.files.User()), r.admin, err
}

func (r *remote) usage() (*fspb.ListDatanodesResponse, error) {
	ctx, conn, err := r.namenode()
	if err != nil {
		return nil, err
	}
	return fspb.NewClusterServiceClient(conn).ListDatanodes(ctx, &fspb.ListDatanodesRequest{})
}

func (r *remote) datanodes() ([]*fspb.DatanodeReport, error) {
	usage, err := r.usage()
	return usage.GetDatanodes(), err
}

func (r *remote) Space() (space, error) {
	usage, err := r.usage()
	total := spaceOf(usage.GetDatanodes())
	total.Retained = usage.GetRetained().GetSpace()
	return total, err
}

func spaceOf(nodes []*fspb.DatanodeReport) (total space) {
	for _, n := range nodes {
		if n.GetNode().GetLiveness() != fspb.Liveness_LIVENESS_DEAD && !n.GetNode().GetDraining() {
			total.Size += n.GetUsage().GetCapacity()
			total.Used += n.GetUsage().GetUsed()
			total.Available += n.GetUsage().GetAvailable()
		}
	}
	return total
}

func (r *remote) URI() string { return "hdfs://" + r.config.Namenodes[0] }

func (r *remote) Abs(path string) (string, error) { return r.files.Abs(path) }

func (r *remote) Stat(path string) (info, error) { return r.files.Stat(r.ctx, path) }

func (r *remote) List(dir string) iter.Seq2[info, error] {
	return func(yield func(info, error) bool) {
		for entry, err := range r.files.List(r.ctx, dir) {
			if !yield(entry, err) {
				return
			}
		}
	}
}

func (r *remote) Summarize(path string) (client.Summary, error) {
	return r.files.Summarize(r.ctx, path)
}

func (r *remote) Access(path string, want fs.FileMode) error {
	return r.files.Access(r.ctx, path, want)
}

func (r *remote) Open(path string) (io.ReadSeekCloser, error) { return r.files.Open(r.ctx, path) }

func (r *remote) Create(path string, opts client.CreateOptions) (writer, error) {
	return r.files.Create(r.ctx, path, opts)
}

func (r *remote) Append(path string) (writer, error) { return r.files.Append(r.ctx, path) }

func (r *remote) Truncate(path string, size int64) error { return r.files.Truncate(r.ctx, path, size) }

func (r *remote) Mkdir(path string, perm fs.FileMode) error { return r.files.Mkdir(r.ctx, path, perm) }

func (r *remote) MkdirAll(path string, perm fs.FileMode) error {
	return r.files.MkdirAll(r.ctx, path, perm)
}

func (r *remote) Move(from, to string) error { return r.files.Move(r.ctx, from, to) }

func (r *remote) Remove(path string) error { return r.files.Remove(r.ctx, path) }

// cleanupTimeout bounds the removal of a file that an interrupt left half made.
const cleanupTimeout = 3 * time.Second

func (r *remote) Discard(path string, made info) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), cleanupTimeout)
	defer cancel()
	own, known := made.(*client.FileInfo)
	if now, err := r.files.Stat(ctx, path); err == nil && (!known || own.ID() == now.ID()) {
		_ = r.files.Remove(ctx, path)
	}
}

func (r *remote) RemoveAll(path string) error { return r.files.RemoveAll(r.ctx, path) }

func (r *remote) Chmod(path string, mode fs.FileMode) error { return r.files.Chmod(r.ctx, path, mode) }

func (r *remote) Chown(path, owner, group string) error {
	return r.files.Chown(r.ctx, path, owner, group)
}

func (r *remote) Chtimes(path string, atime, mtime time.Time) error {
	return r.files.Chtimes(r.ctx, path, atime, mtime)
}

// inCluster returns the item's cluster, for what only a cluster can do.
func (it item) inCluster() (*remote, error) {
	r, ok := it.fs.(*remote)
	if !ok {
		return nil, it.fail(sentence("Is not in a cluster"))
	}
	return r, nil
}
