package auth

import (
	"encoding/binary"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// TokenLifetime is how long a block token can start a transfer, after a namenode has issued it.
	TokenLifetime = 5 * time.Minute
	// ExtendedTokenLifetime is how long after its issue the leading namenode accepts a block token
	// that is marked extensible. It is also the lifetime of a version 1 token.
	ExtendedTokenLifetime = 10 * time.Hour

	// TokenVersion is the newest format of block tokens. A token's claims start with its version:
	//
	//	2 | protobuf of fspb.BlockClaims
	//	1 | access (1) | block ID (8) | log index (8) | expiry in ms (8), big-endian
	TokenVersion = 2

	version1Size                = 26
	version1Read, version1Write = 1, 2
)

func tokenPurpose(clusterID string) string { return "block token " + clusterID }

// IssueToken returns a block token with the claims c, which is valid only in the given cluster.
func (s Secret) IssueToken(clusterID string, c *fspb.BlockClaims) *fspb.BlockToken {
	// Marshaling fails only for a string that is not UTF-8, and every name in c has been checked.
	b, _ := proto.MarshalOptions{}.MarshalAppend([]byte{TokenVersion}, c)
	return &fspb.BlockToken{Claims: b, Signature: s.Sign(tokenPurpose(clusterID), b)}
}

// IssueVersion1Token returns a block token for datanodes that know no later version, during a rolling
// upgrade. Of the claims c, the token keeps only the block, the index, the expiry, and whether the
// operation reads or writes.
func (s Secret) IssueVersion1Token(clusterID string, c *fspb.BlockClaims) *fspb.BlockToken {
	b := []byte{1, version1Write}
	if c.Operation == fspb.BlockOperation_BLOCK_OPERATION_READ {
		b[1] = version1Read
	}
	for _, n := range [...]uint64{c.Block, c.Index, uint64(c.ExpiresMs)} {
		b = binary.BigEndian.AppendUint64(b, n)
	}
	return &fspb.BlockToken{Claims: b, Signature: s.Sign(tokenPurpose(clusterID), b)}
}

// BlockTokenPassword returns the signature that belongs to a block token's claims. A datanode needs
// it for SASL, in which a Hadoop client proves that it has the signature without sending it.
func (s Secret) BlockTokenPassword(clusterID string, claims []byte) []byte {
	return s.Sign(tokenPurpose(clusterID), claims)
}

// IsVersion1 reports whether t is a version 1 token, which names no user, generation stamp or datanode.
func IsVersion1(t *fspb.BlockToken) bool {
	return len(t.GetClaims()) == version1Size && t.Claims[0] == 1
}

// OpenToken returns the claims of t, if the given cluster signed them. Otherwise the error is of kind
// Unauthenticated. The caller must still check what the claims allow, and their expiry.
func (s Secret) OpenToken(clusterID string, t *fspb.BlockToken) (*fspb.BlockClaims, error) {
	b, c := t.GetClaims(), new(fspb.BlockClaims)
	switch {
	case len(b) == 0:
		return nil, errcode.Unauthenticated.Errorf("no block token was given")
	case !s.Signed(tokenPurpose(clusterID), b, t.GetSignature()):
		return nil, errcode.Unauthenticated.Errorf("the block token was not signed by this cluster")
	case IsVersion1(t):
		c.Operation = fspb.BlockOperation_BLOCK_OPERATION_READ
		if b[1] == version1Write {
			c.Operation = fspb.BlockOperation_BLOCK_OPERATION_ANY_WRITE
		}
		c.Block, c.Index = binary.BigEndian.Uint64(b[2:]), binary.BigEndian.Uint64(b[10:])
		c.ExpiresMs = int64(binary.BigEndian.Uint64(b[18:]))
	case b[0] != TokenVersion || proto.Unmarshal(b[1:], c) != nil:
		return nil, errcode.Unauthenticated.Errorf("this release cannot read a block token of version %d; upgrade it", b[0])
	}
	return c, nil
}

// CheckExpiry fails with kind Unauthenticated if a block token has expired at the time now.
func CheckExpiry(c *fspb.BlockClaims, now time.Time) error {
	if now.UnixMilli() <= c.ExpiresMs {
		return nil
	}
	expiry := time.UnixMilli(c.ExpiresMs).UTC().Format(time.RFC3339)
	return errcode.Unauthenticated.Errorf("the token for block %d expired at %s", c.Block, expiry)
}

// CheckRevocation fails with kind Unauthenticated if a block token was issued before the cluster's last
// restore, or before the last revocation of its holder's credential. Both are given as Raft log
// indexes, which are zero if there has been none.
func CheckRevocation(c *fspb.BlockClaims, restored, revoked uint64) error {
	switch {
	case c.Index < restored:
		return errcode.Unauthenticated.Errorf("the token for block %d was issued before the cluster was restored", c.Block)
	case c.Index < revoked:
		return errcode.Unauthenticated.Errorf("the token for block %d was issued to %s before a credential of "+
			"that user was revoked", c.Block, c.Holder.GetName())
	}
	return nil
}
