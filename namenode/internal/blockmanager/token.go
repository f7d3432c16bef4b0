package blockmanager

import (
	"slices"
	"time"

	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

// Token signs a block token with the claims c, for use at the given datanodes. It sets the token's expiry and, for
// a write, its datanodes. During a rolling upgrade the token has the old format, version 1, if one of the datanodes
// has not been upgraded yet and is not dead.
func (m *Manager) Token(c *fspb.BlockClaims, nodes []placement.Node) *fspb.BlockToken {
	notUpgraded := func(n placement.Node) bool { return n.Info.BlockTokenVersion < auth.TokenVersion && !n.Dead() }
	if slices.ContainsFunc(nodes, notUpgraded) {
		c.ExpiresMs = time.Now().Add(auth.ExtendedTokenLifetime).UnixMilli()
		return m.Secret.IssueVersion1Token(m.State.ClusterID(), c)
	}
	c.ExpiresMs = time.Now().Add(auth.TokenLifetime).UnixMilli()
	if c.Operation != fspb.BlockOperation_BLOCK_OPERATION_READ {
		for _, n := range nodes {
			c.Nodes = append(c.Nodes, &fspb.BlockClaims_Node{StorageId: n.Info.StorageId, Addr: n.Info.Addr})
		}
	}
	return m.Secret.IssueToken(m.State.ClusterID(), c)
}
