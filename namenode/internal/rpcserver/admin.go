package rpcserver

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/backup"
	"github.com/tusk/tusk/namenode/internal/fsm"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const backupChunk = 256 << 10

// HandOver transfers leadership to another namenode, if this namenode is the leader.
func (s *Service) HandOver(ctx context.Context) error {
	if l := s.leading.Load(); l != nil {
		return l.HandOver(ctx)
	}
	return nil
}

func (s *Service) Drain(ctx context.Context, req *fspb.DrainRequest) (*fspb.DrainResponse, error) {
	_, err := s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_Drain{Drain: req}})
	return &fspb.DrainResponse{}, err
}

func (s *Service) ListHoldings(ctx context.Context, req *fspb.ListHoldingsRequest) (*fspb.ListHoldingsResponse, error) {
	l, err := s.leader()
	if err != nil {
		return nil, err
	}
	return read(ctx, s, func(v *fsm.View) (*fspb.ListHoldingsResponse, error) {
		cluster := l.Cluster(v)
		return v.ListHoldings(req, func(node uint64) bool { return cluster.Node(node).Live() })
	})
}

func (s *Service) Forget(ctx context.Context, req *fspb.ForgetRequest) (*fspb.ForgetResponse, error) {
	_, err := read(ctx, s, func(v *fsm.View) (*fsmpb.Datanode, error) {
		d, err := v.Registered(req.StorageId)
		if err == nil && s.cfg.Heartbeats.Node(d).Live() && !v.Drained(d) {
			err = errcode.Invalid.Errorf(`%s is running, and has not been drained; run "tusk drain %[1]s" first`, d.Info.Name)
		}
		return d, err
	})
	if err == nil {
		_, err = s.change(ctx, &fsmpb.Command{Op: &fsmpb.Command_Forget{Forget: req}})
	}
	return &fspb.ForgetResponse{}, err
}

func (s *Service) MoveBlocks(ctx context.Context, req *fspb.MoveBlocksRequest) (*fspb.MoveBlocksResponse, error) {
	l, err := s.confirmedLeader(ctx)
	if err != nil {
		return nil, err
	}
	return l.MoveBlocks(ctx, req)
}

func (s *Service) ListNamenodes(
	ctx context.Context, _ *fspb.ListNamenodesRequest,
) (*fspb.ListNamenodesResponse, error) {
	if _, err := s.confirmedLeader(ctx); err != nil {
		return nil, err
	}
	members, err := s.cfg.Node.Namenodes()
	return &fspb.ListNamenodesResponse{Namenodes: members, LeaderAddr: s.cfg.Node.Addr()}, err
}

func (s *Service) RemoveNamenode(
	ctx context.Context, req *fspb.RemoveNamenodeRequest,
) (*fspb.RemoveNamenodeResponse, error) {
	l, err := s.confirmedLeader(ctx)
	if err != nil {
		return nil, err
	}
	return &fspb.RemoveNamenodeResponse{}, l.Remove(ctx, req.RaftId)
}

// Backup streams a snapshot of the state. It writes the snapshot to a temporary file first, because
// a snapshot that stayed open for a slow client would keep the state from reusing its pages.
func (s *Service) Backup(_ *fspb.BackupRequest, stream fspb.AdminService_BackupServer) error {
	if _, err := s.confirmedLeader(stream.Context()); err != nil {
		return err
	}
	spool, err := s.cfg.Node.TempFile()
	if err != nil {
		return err
	}
	defer spool.Close()
	header := backup.Header{ClusterID: s.cfg.State.ClusterID(), Taken: time.Now().UTC()}
	if err := backup.Write(spool, header, s.cfg.State.Save); err != nil {
		return err
	}
	for offset := int64(0); ; offset += backupChunk {
		data := make([]byte, backupChunk)
		n, err := spool.ReadAt(data, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := stream.Send(&fspb.BackupResponse{Data: data[:n]}); err != nil || n < backupChunk {
			return err
		}
	}
}
