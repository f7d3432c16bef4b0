// Package replicastore keeps a datanode's replicas on its disks.
//
// # What always holds
//
//   - Bytes that were synced survive any crash. Of the rest, a restart keeps as
//     many as match their checksums.
//   - A stamp, a fence or a finalization is durable before it is reported.
//   - Only a tombstone, or a whole copy that is at least as new, removes a replica.
//   - A replica has one writer at most. Taking it away never waits for a peer.
//   - Damage is remembered, never mended, and no checksum is computed from bytes
//     that were read back unverified. A failed sync is never repeated.
//
// # A data folder
//
//	identity               the node's storage ID and cluster, as versioned JSON
//	bans                   tombstones and fences of blocks that were not here
//	position               how far the namenodes' history has been seen to go
//	blocks/XX/blk_ID       a replica: exactly the user's bytes
//	blocks/XX/blk_ID.crc   header (64) | header (64) | a CRC for each chunk (4)
//	incoming/              copies in flight; emptied at each start
//
// Numbers are big-endian. A header is:
//
//	"TCRC" | version (1) | phase (1) | checksum type (1) | log2 of chunk size (1)
//	sequence (4) | stamp (8) | fence (8) | log index (8)
//	synced length (8) | CRC of its partial chunk (4)
//	target length (8) | CRC of its partial chunk (4)
//	CRC32C of all the above (4)
//
// The valid header with the higher sequence counts, and the one that was synced
// last is never overwritten. The bans and position files are:
//
//	"TBAN" | version (1) | { block ID (8) | log index (8) | fence (8) } | CRC32C (4)
//	"TPOS" | version (1) | timeline (8) | timeline ID (8) | log index (8) | CRC32C (4)
//
// # Syncing in one round
//
// To sync, the store writes a header whose target is the present length, then
// syncs both files and their folder side by side. Once all have succeeded it
// writes, without syncing, a header that calls that length synced. If a crash
// loses that one, the next start verifies the bytes up to the target instead.
//
// Growing a partial chunk overwrites its CRC, and a crash can part the new CRC
// from the new bytes. The headers keep the old one, so the tail falls back.
package replicastore
