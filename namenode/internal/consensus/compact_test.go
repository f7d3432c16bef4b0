package consensus

import (
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

// A watchedLog ends at last, and notes the ranges that are deleted from it.
type watchedLog struct {
	raft.LogStore
	last    uint64
	deleted [][2]uint64
}

func (l *watchedLog) LastIndex() (uint64, error) { return l.last, nil }

func (l *watchedLog) DeleteRange(from, to uint64) error {
	l.deleted = append(l.deleted, [2]uint64{from, to})
	return nil
}

func TestOnlyTheLogsHeadIsDeletedInSteps(t *testing.T) {
	const step, last = compactStep, 3 * compactStep
	for _, c := range []struct {
		from, to uint64
		want     [][2]uint64
	}{
		{1, step, [][2]uint64{{1, step}}},
		{1, 2*step + 1, [][2]uint64{{1, step}, {step + 1, 2 * step}, {2*step + 1, 2*step + 1}}},
		{5, last, [][2]uint64{{5, last}}},
	} {
		log := &watchedLog{last: last}
		if err := (checkedLog{log}).DeleteRange(c.from, c.to); err != nil || !slices.Equal(log.deleted, c.want) {
			t.Errorf("deleting %d to %d took the steps %v, want %v: %v", c.from, c.to, log.deleted, c.want, err)
		}
	}
}
