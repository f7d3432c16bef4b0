package replicastore

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// The sync whose result a caller gets must have begun after that caller's change.
func TestSharedSyncBeginsAfterItsCallers(t *testing.T) {
	var shared sharedSync
	var changes atomic.Int64
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for range 200 {
				mine := changes.Add(1)
				err := shared.do(func() error {
					defer runtime.Gosched() // so that others call meanwhile
					return coveredError(changes.Load())
				})
				if covered, _ := errors.AsType[coveredError](err); int64(covered) < mine {
					t.Errorf("change %d got the outcome of a sync that covered only %d", mine, covered)
					return
				}
			}
		})
	}
	callers.Wait()
}

// A coveredError is a sync's result. Its value is the number of changes made before the sync began.
type coveredError int64

func (coveredError) Error() string { return "covered" }
