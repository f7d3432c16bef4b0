package client

// A file's ID packs its inode ID and the low bits of its truncation count. Inode IDs start small, and jump to
// the time in microseconds when a cluster is restored or recovered, so the top bit selects one of two
// layouts:
//
//	0 | truncations (19 bits) | inode ID (44 bits)
//	1 | truncations (11 bits) | inode ID (52 bits)
//
// The splits of a running job hold file IDs, so neither layout may change.
const (
	wideFlag        = 1 << 63
	narrowInodeBits = 44
	wideInodeBits   = 52
)

func fileID(inode, truncations uint64) uint64 {
	if inode < 1<<narrowInodeBits {
		return (truncations<<narrowInodeBits | inode) &^ wideFlag
	}
	return wideFlag | truncations<<wideInodeBits | inode
}

// inodeOf returns the inode ID within a file's ID.
func inodeOf(id uint64) uint64 {
	if id&wideFlag == 0 {
		return id % (1 << narrowInodeBits)
	}
	return id % (1 << wideInodeBits)
}
