package ipc

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

const secret = auth.Secret("open-sesame")

var annsToken = delegation.Sign(secret, &fspb.DelegationToken{Owner: "ann", Id: 7})

// users answers every check of a token with the error kind that it holds, if any.
type users struct {
	fspb.UserServiceClient
	failure atomic.Value
}

func (u *users) CheckUser(context.Context, *fspb.CheckUserRequest, ...grpc.CallOption) (*fspb.CheckUserResponse, error) {
	failure, _ := u.failure.Load().(error)
	return nil, failure
}

// tokensOnly returns a Gate that admits a farListener's peers only with a token.
func tokensOnly(u *users) compat.Gate {
	return compat.Gate{Secret: secret, Users: u, TokenNetworks: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
}

// challenged connects, asks for SASL, and returns the server's nonce.
func challenged(t *testing.T, addr string) (peer, string) {
	p := dial(t, addr, withSasl, sasl(hadooppb.Sasl_STEP_NEGOTIATE, ""))
	var offer hadooppb.Sasl
	p.receive(&offer)
	return p, string(regexp.MustCompile(`nonce="(.*?)"`).FindSubmatch(offer.Schemes[0].Challenge)[1])
}

// present answers a challenge with a token, and returns the reply's header.
func (p peer) present(token delegation.Token, nonce string) *hadooppb.ReplyHeader {
	encode := base64.StdEncoding.EncodeToString
	text := fmt.Sprintf(`username=%q,cnonce="c",digest-uri="/default"`, encode(token.Identifier))
	response, err := parseDigestResponse([]byte(text))
	check(p.t, err)
	p.send(framed(header(saslID), &hadooppb.Sasl{
		Step:    hadooppb.Sasl_STEP_INITIATE.Enum(),
		Schemes: []*hadooppb.Sasl_Scheme{{Method: new("TOKEN"), Mechanism: new("DIGEST-MD5")}},
		Payload: []byte(text + ",response=" + response.digest(realm, nonce, encode(token.Password), "AUTHENTICATE")),
	}))
	return p.receive(new(hadooppb.Sasl))
}

func wantException(t *testing.T, h *hadooppb.ReplyHeader, class compat.Class, words string) {
	t.Helper()
	if h.GetException() != string(class) || !strings.Contains(h.GetMessage(), words) {
		t.Errorf("got %v, want %q and %q", h, class, words)
	}
}

func TestATokenIsCheckedForEveryCall(t *testing.T) {
	var namenode users
	p, nonce := challenged(t, start(t, farListener{listen(t)}, &Server{Gate: tokensOnly(&namenode)}))
	wantException(t, p.present(annsToken, nonce), "", "")
	p.send(introduction("root")) // the token's owner takes the place of this name
	p.works()
	for failure, class := range map[errcode.Kind]compat.Class{
		errcode.Unavailable: compat.Standby, errcode.Unauthenticated: compat.InvalidToken,
	} {
		namenode.failure.Store(failure)
		p.send(callFrame(1, "echo", ""))
		wantException(t, p.receive(new(hadooppb.PathRequest)), class, "")
	}
}

func TestOnlyAFreshProofOfThePasswordIsAccepted(t *testing.T) {
	addr := start(t, farListener{listen(t)}, &Server{Gate: tokensOnly(new(users))})
	p, earlier := challenged(t, addr)
	guessed := delegation.Token{Identifier: annsToken.Identifier, Password: []byte("guess")}
	wantException(t, p.present(guessed, earlier), compat.InvalidToken, "not issued by this cluster")

	p, _ = challenged(t, addr)
	wantException(t, p.present(annsToken, earlier), compat.InvalidToken, "")

	p, _ = challenged(t, addr)
	p.send(sasl(hadooppb.Sasl_STEP_INITIATE, "SIMPLE"), introduction("ann"))
	wantException(t, p.receive(nil), compat.AccessControl, "needs a delegation token")
}

func TestADatanodeTakesBlockTokens(t *testing.T) {
	password := func(claims []byte) []byte { return secret.Sign("test", claims) }
	addr := start(t, farListener{listen(t)}, &Server{Gate: tokensOnly(nil), BlockTokenPassword: password})
	p, nonce := challenged(t, addr)
	wantException(t, p.present(delegation.Token{Identifier: []byte("b1"), Password: password([]byte("b1"))}, nonce), "", "")
	p.send(introduction(""), callFrame(1, "claims", ""))
	var reply hadooppb.PathRequest
	if h := p.receive(&reply); reply.GetPath() != "b1" {
		t.Errorf("the method saw the claims %q: %v", reply.GetPath(), h)
	}
	wantException(t, dial(t, addr, greeting).receive(nil), compat.AccessControl, "the block's token")
}

// The values are those of the example in section 4 of RFC 2831.
func TestTheDigestIsThatOfTheRFC(t *testing.T) {
	r := digestResponse{directives: map[string]string{
		"username": "chris", "cnonce": "OA6MHXh6VqTrRk", "digest-uri": "imap/elwood.innosoft.com",
	}}
	for method, want := range map[string]string{
		"AUTHENTICATE": "d388dad90d4bbd760a152321f2143af7", "": "ea40f60335c427b5527b84dbabcdfffd",
	} {
		if got := r.digest("elwood.innosoft.com", "OA6MG9tEQGm2hh", "secret", method); got != want {
			t.Errorf("for the method %q: %s, want %s", method, got, want)
		}
	}
}

func TestASaslResponseHasALimit(t *testing.T) {
	longest := fmt.Sprintf("%-4096s", `username="YQ=="`)
	_, err := parseDigestResponse([]byte(longest))
	check(t, err)
	if _, err := parseDigestResponse([]byte(longest + " ")); err == nil {
		t.Error("a response of 4,097 bytes is accepted")
	}
}

func FuzzDigestResponse(f *testing.F) {
	f.Add(`charset=utf-8,username="YQ==",realm="default", nc = 00000001,cnonce="a\"b,c",response=d388,qop=auth`)
	f.Add(`username="YQ==",username="Yg=="`)
	f.Add(`username="YQ==\`)
	f.Add(`username=YQ==`)
	f.Fuzz(func(t *testing.T, text string) {
		if response, err := parseDigestResponse([]byte(text)); err == nil {
			if _, ok := response.verify("nonce", annsToken.Password); ok {
				t.Errorf("%q is accepted without the password", text)
			}
		}
	})
}
