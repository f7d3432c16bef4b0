package namenode

import (
	"context"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/restore"
)

// RescueConfig configures disaster recovery: restarting a cluster that has lost its quorum, or all
// of its namenodes.
type RescueConfig struct {
	// Dirs are directories of the cluster's namenodes. Required.
	Dirs []string
	// Backup is the path of a backup, which is restored into the first of Dirs.
	// Default: the most recent of Dirs is recovered.
	Backup string
	// Credential is the cluster's secret, which is needed to check that no namenode is still running.
	// Required.
	Credential string
	// Approve is given a description, in lines of text, of what may be lost. Nothing is changed unless
	// it returns nil. Required.
	Approve func(warning string) error
}

// Rescue rebuilds the cluster with a single namenode, and returns that namenode's directory, which
// is one of cfg.Dirs. It empties the other directories, so that their namenodes can join again. The
// old contents of each directory are kept in a subdirectory.
//
// Every namenode of the cluster must have been stopped. Rescue works on a copy of the state in
// [os.TempDir]. If it is interrupted, it can be run again without losing anything.
func Rescue(ctx context.Context, cfg RescueConfig) (dir string, err error) {
	if len(cfg.Dirs) == 0 || cfg.Credential == "" || cfg.Approve == nil {
		return "", errcode.Invalid.Errorf("a rescue needs Dirs, Credential and Approve")
	}
	recovery := restore.Recovery{
		Dirs: cfg.Dirs, Backup: cfg.Backup, Secret: auth.Secret(cfg.Credential), Approve: cfg.Approve,
	}
	return recovery.Run(ctx)
}
