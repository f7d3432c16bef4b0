package blockmanager

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
)

func TestFailuresPastTheLimitKeepABackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newChores(1)
		for id := range uint64(maxResting) {
			c.rests[id] = rest{length: 4 * time.Second}
		}
		// retryDelay fails an operation, and returns how long it is then held back.
		retryDelay := func(id uint64, wantFull bool) time.Duration {
			failed := time.Now()
			c.start(id, func() error { return errors.New("it failed") })
			for {
				ended, freed := c.await(t.Context())
				if slices.Contains(freed, id) {
					return time.Since(failed)
				}
				if len(ended) > 0 && (!c.held(id) || c.full() != wantFull) {
					t.Errorf("after the failure of %d, held is %t and full is %t", id, c.held(id), c.full())
				}
			}
		}
		<-c.rouse // it starts raised
		if got := retryDelay(maxResting+1, true); got != overflowRest {
			t.Errorf("a failure past the limit waited %s", got)
		}
		if got := retryDelay(7, false); got != 8*time.Second {
			t.Errorf("a remembered failure waited %s", got)
		}
		if len(c.rests) != maxResting || c.full() {
			t.Errorf("%d failures are remembered, and full is %t", len(c.rests), c.full())
		}
	})
}

func TestTheFirstBlockCountEndsWithItsTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg, _ := wanting(t, 1, 1, 1)
		cfg.LeaseHardLimit = time.Hour
		s := New(cfg, &stalledTerm{})
		over, end := context.WithCancel(t.Context())
		end()
		s.Run(over)
		if _, err := s.CountBlocks(t.Context()); !errors.Is(err, errcode.NotLeader) {
			t.Errorf("got %v", err)
		}
	})
}
