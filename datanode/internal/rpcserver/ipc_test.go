package rpcserver

import (
	"errors"
	"testing"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

func TestAReaderIsNeverToldOfLessThanWasFlushed(t *testing.T) {
	replica := &fspb.Replica{Block: &fspb.Block{Stamp: 5, Length: 120}, VisibleLength: 100}
	for i, c := range []struct {
		held          *fspb.Replica
		stamp, length uint64
		want          int64
		class         compat.Class
	}{
		{replica, 5, 80, 100, ""},
		{replica, 4, 100, 100, ""},
		{replica, 5, 101, 0, compat.IO},
		{replica, 6, 0, 0, compat.IO},
		{nil, 5, 0, 0, compat.ReplicaNotFound},
		{nil, 5, 1, 0, compat.IO},
	} {
		got, err := visibleLength(c.held, &hadooppb.Block{Stamp: &c.stamp, Length: &c.length})
		var class compat.Class
		if e, ok := errors.AsType[*compat.Exception](err); ok {
			class = e.Class
		}
		if got != c.want || class != c.class {
			t.Errorf("case %d: %d, %q; want %d, %q", i, got, class, c.want, c.class)
		}
	}
}

func TestATokenGivesTheLengthOfItsOwnBlockOnly(t *testing.T) {
	secret := auth.NewSecret()
	token := secret.IssueToken("cluster", &fspb.BlockClaims{Block: 1})
	if own, other := checkTokenBlock(secret, "cluster", token, 1), checkTokenBlock(secret, "cluster", token, 2); own != nil || other == nil {
		t.Errorf("for its own block: %v; for another: %v", own, other)
	}
}
