package auth

import (
	"encoding/hex"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func TestOnlyTheClustersOwnBlockTokensOpen(t *testing.T) {
	secret := NewSecret()
	claims := &fspb.BlockClaims{Block: 7, Operation: fspb.BlockOperation_BLOCK_OPERATION_READ, Index: 42, ExpiresMs: 1e12}
	for _, token := range []*fspb.BlockToken{secret.IssueToken("c", claims), secret.IssueVersion1Token("c", claims)} {
		if got, err := secret.OpenToken("c", token); !proto.Equal(got, claims) || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, claims)
		}
	}

	altered := secret.IssueToken("c", claims)
	altered.Claims[2]++
	for _, c := range []struct {
		token *fspb.BlockToken
		why   string
	}{
		{nil, "no block token"},
		{altered, "not signed"},
		{secret.IssueToken("other", claims), "not signed"},
		{NewSecret().IssueToken("c", claims), "not signed"},
		{&fspb.BlockToken{Claims: []byte{3}, Signature: secret.Sign(tokenPurpose("c"), []byte{3})}, "version 3"},
	} {
		if _, err := secret.OpenToken("c", c.token); !errors.Is(err, errcode.Unauthenticated) || !strings.Contains(err.Error(), c.why) {
			t.Errorf("got %v, want %q", err, c.why)
		}
	}
}

func TestAVersion1TokenHasTheBytesThatEarlierDatanodesRead(t *testing.T) {
	claims := &fspb.BlockClaims{Block: 7, Operation: fspb.BlockOperation_BLOCK_OPERATION_CREATE, Index: 42, ExpiresMs: 256, Stamp: 9}
	const want = "0102" + "0000000000000007" + "000000000000002a" + "0000000000000100"
	if got := hex.EncodeToString(NewSecret().IssueVersion1Token("c", claims).Claims); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnEmptySecretAdmitsNobody(t *testing.T) {
	var none Secret
	if none.Matches("") || none.Signed("p", nil, none.Sign("p", nil)) {
		t.Error("an empty secret matched")
	}
}
