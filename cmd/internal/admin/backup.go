package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/backup"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// backupTries is how often a download is started, so that a backup survives a fail-over or two.
const backupTries = 3

func (h Host) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the namenodes' state to a file, while they serve",
		Long: `Save the namenodes' state to a file, while they serve: the names, owners and block
lists of all files, with quotas, users and jobs. "tusk restore" takes the cluster back to it.

It does not hold the files' bytes, or the cluster credential. An earlier backup of this
cluster at FILE is replaced once the new one is whole and has been checked. Any other
file is refused.`,
		Example: "  tusk backup /var/backups/tusk-$(date +%F).backup",
		Args:    cobra.ExactArgs(1),
	}
	return h.connected(cmd, func(ctx context.Context, s *session, args []string) error { return s.backup(ctx, args[0]) })
}

func (s *session) backup(ctx context.Context, path string) error {
	status, err := s.cluster.Status(ctx, &fspb.StatusRequest{})
	if err != nil {
		return err
	}
	if err := checkReplaceable(path, status.ClusterId); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return fmt.Errorf("write a file in %s: %w", filepath.Dir(path), errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	defer f.Close()
	s.notef("a backup holds no file's bytes; a restore from it loses every later change, " +
		"and finds files that were deleted and freed since with their blocks missing")
	for range backupTries {
		if err = s.download(ctx, f); !errors.Is(err, errcode.Unavailable) && !errors.Is(err, errcode.NotLeader) {
			break
		}
	}
	if err != nil {
		return err
	}
	header, _, err := backup.Read(f)
	if err := errors.Join(err, f.Sync()); err != nil {
		return err
	}
	if err := durable.Rename(f.Name(), path); err != nil {
		return err
	}
	s.notef("saved cluster %s as of %s to %s", header.ClusterID, header.Taken.Local().Format(time.RFC3339), path)
	return nil
}

// checkReplaceable fails if path holds anything but a backup of the given cluster, so that a
// mistyped name destroys no other file.
func checkReplaceable(path, clusterID string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil // any other problem with the path is reported when the backup is written
	}
	if info.Mode().IsRegular() {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		switch header, _, err := backup.Read(f); {
		case errors.Is(err, errcode.Invalid):
		case err != nil && !errors.Is(err, errcode.Corrupt):
			return err
		case header.ClusterID != clusterID:
			return fmt.Errorf("%s is a backup of another cluster, %.64q, and this one is %s; name another file",
				path, header.ClusterID, clusterID)
		default:
			return nil
		}
	}
	return fmt.Errorf("%s exists, and is not a backup; name another file", path)
}

func (s *session) download(ctx context.Context, f *os.File) error {
	list, err := s.admin.ListNamenodes(ctx, &fspb.ListNamenodesRequest{})
	if err != nil {
		return err
	}
	conn, err := rpc.Dial(list.LeaderAddr, auth.Secret(s.config.Credential))
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := fspb.NewAdminServiceClient(conn).Backup(ctx, &fspb.BackupRequest{})
	if err := errors.Join(err, f.Truncate(0)); err != nil {
		return err
	}
	for w := io.NewOffsetWriter(f, 0); ; {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = w.Write(chunk.Data)
		}
		if err != nil {
			return err
		}
	}
}
