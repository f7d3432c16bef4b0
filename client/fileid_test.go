package client

import (
	"testing"
	"time"
)

func TestAFileIDKeepsItsInodeAndTellsTruncationsApart(t *testing.T) {
	restoredIn := func(year int) uint64 { return uint64(time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()) }
	seen := map[uint64]bool{}
	for _, inode := range []uint64{1, 1<<44 - 1, 1 << 44, restoredIn(2026), restoredIn(2026) + 1, restoredIn(2100)} {
		for truncations := range uint64(2048) {
			id := fileID(inode, truncations)
			if inodeOf(id) != inode || seen[id] {
				t.Fatalf("inode %d, truncated %d times, has the wrong or repeated ID %#x", inode, truncations, id)
			}
			seen[id] = true
		}
	}
	if got := fileID(5, 3); got != 3<<44|5 {
		t.Errorf("the ID of a small inode is %#x, which is not what a stored split holds", got)
	}
}
