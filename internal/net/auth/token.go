package auth

import (
	"encoding/binary"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// TokenLifetime is how long a namenode's block tokens last.
const TokenLifetime = 10 * time.Hour

// Access is what a block token allows. Write does not include Read: whoever may
// only append to a file gets a token for its last block.
type Access byte

// The rights, which can be combined.
const (
	Read Access = 1 << iota
	Write
)

// Claims are what a block token says. They are encoded big-endian:
//
//	version (1) | access (1) | block ID (8) | log index (8) | expiry in ms (8)
type Claims struct {
	Block  uint64
	Access Access
	// Index is a log index at which the namenode wanted the block on the nodes
	// it is sent to. A replica keeps it, and outlives any older tombstone.
	Index   uint64
	Expires time.Time
}

const (
	claimsVersion = 1
	claimsSize    = 26
)

func tokenPurpose(clusterID string) string { return "block token " + clusterID }

// IssueToken signs c for use in one cluster.
func (s Secret) IssueToken(clusterID string, c Claims) *fspb.BlockToken {
	b := append(make([]byte, 0, claimsSize), claimsVersion, byte(c.Access))
	b = binary.BigEndian.AppendUint64(b, c.Block)
	b = binary.BigEndian.AppendUint64(b, c.Index)
	b = binary.BigEndian.AppendUint64(b, uint64(c.Expires.UnixMilli()))
	return &fspb.BlockToken{Claims: b, Signature: s.Sign(tokenPurpose(clusterID), b)}
}

// CheckToken returns the claims of t if it gives the needed access to block at
// time now. Otherwise the error is of kind Unauthenticated, and says why.
func (s Secret) CheckToken(clusterID string, t *fspb.BlockToken, block uint64, need Access, now time.Time) (Claims, error) {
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
		return Claims{}, errcode.Unauthenticated.Errorf("the token for block %d does not allow %s", block, map[Access]string{Read: "reading", Write: "writing"}[need])
	case now.After(c.Expires):
		return Claims{}, errcode.Unauthenticated.Errorf("the token for block %d expired at %s", block, c.Expires.UTC().Format(time.RFC3339))
	}
	return c, nil
}
