package auth

import (
	"encoding/binary"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// TokenLifetime is how long a block token is valid after a namenode issues it.
const TokenLifetime = 10 * time.Hour

// Access is what a block token allows. Write does not include Read, because a user who may append
// to a file but not read it still gets a write token for its last block.
type Access byte

// The kinds of access, which can be combined.
const (
	Read Access = 1 << iota
	Write
)

// Claims are the signed contents of a block token. They are encoded big-endian:
//
//	version (1) | access (1) | block ID (8) | log index (8) | expiry in ms (8)
type Claims struct {
	Block  uint64
	Access Access
	// Index is the Raft log index at which the namenode decided to write the block to its
	// datanodes. A datanode stores the index with the replica, and ignores any tombstone (order to
	// delete) with a lower index.
	Index   uint64
	Expires time.Time
}

const (
	claimsVersion = 1
	claimsSize    = 26
)

func tokenPurpose(clusterID string) string { return "block token " + clusterID }

// IssueToken returns a block token with the claims c, which is valid only in the given cluster.
func (s Secret) IssueToken(clusterID string, c Claims) *fspb.BlockToken {
	b := append(make([]byte, 0, claimsSize), claimsVersion, byte(c.Access))
	b = binary.BigEndian.AppendUint64(b, c.Block)
	b = binary.BigEndian.AppendUint64(b, c.Index)
	b = binary.BigEndian.AppendUint64(b, uint64(c.Expires.UnixMilli()))
	return &fspb.BlockToken{Claims: b, Signature: s.Sign(tokenPurpose(clusterID), b)}
}

// CheckToken returns the claims of t if it gives the needed access to block at
// time now. Otherwise the error is of kind Unauthenticated, and says why.
func (s Secret) CheckToken(
	clusterID string, t *fspb.BlockToken, block uint64, need Access, now time.Time,
) (Claims, error) {
	b := t.GetClaims()
	if len(b) == 0 {
		return Claims{}, errcode.Unauthenticated.Errorf("no block token was given for block %d", block)
	}
	if len(b) != claimsSize || b[0] != claimsVersion || !s.Signed(tokenPurpose(clusterID), b, t.GetSignature()) {
		return Claims{}, errcode.Unauthenticated.Errorf("the token for block %d was not signed by this cluster", block)
	}
	c := Claims{
		Access:  Access(b[1]),
		Block:   binary.BigEndian.Uint64(b[2:]),
		Index:   binary.BigEndian.Uint64(b[10:]),
		Expires: time.UnixMilli(int64(binary.BigEndian.Uint64(b[18:]))),
	}
	switch {
	case c.Block != block:
		return Claims{}, errcode.Unauthenticated.Errorf("the token is for block %d, not %d", c.Block, block)
	case c.Access&need != need:
		action := map[Access]string{Read: "reading", Write: "writing"}[need]
		return Claims{}, errcode.Unauthenticated.Errorf("the token for block %d does not allow %s", block, action)
	case now.After(c.Expires):
		expiry := c.Expires.UTC().Format(time.RFC3339)
		return Claims{}, errcode.Unauthenticated.Errorf("the token for block %d expired at %s", block, expiry)
	}
	return c, nil
}
