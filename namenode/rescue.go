package namenode

import (
	"context"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/raftnode"
)

// RescueConfig says how to start again a cluster that has lost its quorum, or all
// of its namenodes.
type RescueConfig struct {
	// Dirs are directories of the cluster's namenodes. Required.
	Dirs []string
	// Backup is the path of a backup, which is restored into the first of Dirs.
	// Default: the most recent of Dirs is recovered.
	Backup string
	// Credential is the cluster's secret, with which any namenode that still runs
	// is found. Required.
	Credential string
	// Approve is told what may be lost, in lines of text. Nothing changes unless
	// it returns nil. Required.
	Approve func(warning string) error
}

// Rescue makes one of the directories, which it returns, that of the cluster's only
// namenode, and the others empty. What each held is moved into a subdirectory. Every
// namenode of the cluster must have been stopped. It works on a copy of the state in
// [os.TempDir]. If it is cut short it can be run again, and nothing is lost by that.
func Rescue(ctx context.Context, cfg RescueConfig) (dir string, err error) {
	if len(cfg.Dirs) == 0 || cfg.Credential == "" || cfg.Approve == nil {
		return "", errcode.Invalid.Errorf("a rescue needs Dirs, Credential and Approve")
	}
	return raftnode.Rescue{Dirs: cfg.Dirs, Backup: cfg.Backup, Secret: auth.Secret(cfg.Credential), Approve: cfg.Approve}.Run(ctx)
}
