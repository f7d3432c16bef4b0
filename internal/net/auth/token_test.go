package auth

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func TestCheckToken(t *testing.T) {
	secret, now := NewSecret(), time.UnixMilli(1e12)
	claims := Claims{Block: 7, Access: Read, Index: 42, Expires: now}
	token := secret.IssueToken("c", claims)
	if got, err := secret.CheckToken("c", token, 7, Read, now); got != claims || err != nil {
		t.Fatalf("got %+v, %v; want %+v", got, err, claims)
	}

	promoted := secret.IssueToken("c", claims)
	promoted.Claims[1] = byte(Write)
	for _, c := range []struct {
		token *fspb.BlockToken
		block uint64
		need  Access
		at    time.Time
		why   string
	}{
		{nil, 7, Read, now, "no block token"},
		{token, 8, Read, now, "not 8"},
		{token, 7, Write, now, "does not allow writing"},
		{secret.IssueToken("c", Claims{Block: 7, Access: Write, Expires: now}), 7, Read, now, "does not allow reading"},
		{token, 7, Read, now.Add(time.Millisecond), "expired"},
		{promoted, 7, Write, now, "not signed"},
		{secret.IssueToken("other", claims), 7, Read, now, "not signed"},
		{NewSecret().IssueToken("c", claims), 7, Read, now, "not signed"},
	} {
		if _, err := secret.CheckToken("c", c.token, c.block, c.need, c.at); !errors.Is(err, errcode.Unauthenticated) || !strings.Contains(err.Error(), c.why) {
			t.Errorf("got %v, want %q", err, c.why)
		}
	}
}

func TestAnEmptySecretAdmitsNobody(t *testing.T) {
	var none Secret
	if none.Matches("") || none.Signed("p", nil, none.Sign("p", nil)) {
		t.Error("an empty secret matched")
	}
}
