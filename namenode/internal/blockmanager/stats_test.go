package blockmanager

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/tusk/tusk/internal/base/errcode"
)

func TestTheFirstBlockCountEndsWithItsTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, _ := underReplicatedCluster(t, 1, 1, 1)
		s := New(cfg, &stalledTerm{})
		over, end := context.WithCancel(t.Context())
		end()
		s.Run(over, func() {})
		if _, err := s.CountBlocks(t.Context()); !errors.Is(err, errcode.NotLeader) {
			t.Errorf("got %v", err)
		}
	})
}
