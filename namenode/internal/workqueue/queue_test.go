package workqueue

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFailuresPastTheLimitKeepABackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := New(1)
		for id := range uint64(maxBackoffs) {
			q.backoffs[id] = backoff{length: 4 * time.Second}
		}
		// retryDelay fails an operation, and returns how long it is then held back.
		retryDelay := func(id uint64, wantFull bool) time.Duration {
			failed := time.Now()
			q.Start(id, func() error { return errors.New("it failed") })
			for {
				ended, freed := q.Await(t.Context())
				if slices.Contains(freed, id) {
					return time.Since(failed)
				}
				if len(ended) > 0 && (!q.Busy(id) || q.Full() != wantFull) {
					t.Errorf("after the failure of %d, Busy is %t and Full is %t", id, q.Busy(id), q.Full())
				}
			}
		}
		<-q.RetryAll // it starts raised
		if got := retryDelay(maxBackoffs+1, true); got != overflowBackoff {
			t.Errorf("a failure past the limit waited %s", got)
		}
		if got := retryDelay(7, false); got != 8*time.Second {
			t.Errorf("a remembered failure waited %s", got)
		}
		if len(q.backoffs) != maxBackoffs || q.Full() {
			t.Errorf("%d failures are remembered, and Full is %t", len(q.backoffs), q.Full())
		}
	})
}
