package replicastore

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

// Each caller's change must be covered by the sync whose outcome it gets.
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

// A coveredError is the outcome of a sync that began after so many changes.
type coveredError int64

func (coveredError) Error() string { return "covered" }
