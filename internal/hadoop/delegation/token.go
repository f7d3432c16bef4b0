// Package delegation owns the form in which Hadoop's clients hold and present a token. Both a delegation token and
// a job token take that form. The identifier is Hadoop's:
//
//	0 | owner | renewer | real user | issue time | latest expiry | sequence number | key ID
//
// Each name is a vint length and then bytes, and each number is a vint. The sequence number and the key ID are the
// low and high 31 bits of a delegation token's ID. In a job token both are zero, and the renewer's field holds the
// scope of auth.User, which names the job.
//
// The password is an HMAC of the identifier under the cluster credential, so no daemon stores a password. Whether a
// token is still valid is known only to the namenodes.
package delegation

import (
	"bytes"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/format/writable"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// idHalfBits is the width of the sequence number and of the key ID, which are non-negative Java ints.
	idHalfBits = 31
	idHalfMask = 1<<idHalfBits - 1
	// MaxID is the highest ID that a delegation token can have.
	MaxID = 1<<(2*idHalfBits) - 1

	passwordPurpose = "delegation token"
)

var (
	errNotOurs   = errcode.Unauthenticated.Errorf("the token was not issued by this cluster")
	errMalformed = errcode.Unauthenticated.Errorf("the token is malformed; check that all of it was copied")
)

// A Token is what a Hadoop client presents. Its Password is secret.
type Token struct{ Identifier, Password []byte }

// Sign returns the token that a client presents for the stored delegation token t.
func Sign(secret auth.Secret, t *fspb.DelegationToken) Token {
	id := []byte{0}
	for _, name := range []string{t.Owner, t.Renewer, ""} {
		id = appendField(id, name)
	}
	for _, number := range []int{int(t.IssuedMs), int(t.MaxMs), int(t.Id & idHalfMask), int(t.Id >> idHalfBits)} {
		id = writable.AppendVInt(id, number)
	}
	return Token{id, Password(secret, id)}
}

// ForJob returns the job token of u, who must have a Job, in Hadoop's form.
func ForJob(secret auth.Secret, u auth.User) Token {
	return Sign(secret, &fspb.DelegationToken{Owner: u.Name, Renewer: u.Scope()})
}

// Password returns the password that belongs to an identifier. A server needs it for SASL, in which the client
// proves that it knows the password without sending it.
func Password(secret auth.Secret, identifier []byte) []byte {
	return secret.Sign(passwordPurpose, identifier)
}

// Verify returns the user whom t stands for. It fails unless this cluster signed t.
func (t Token) Verify(secret auth.Secret) (auth.User, error) {
	if !secret.Signed(passwordPurpose, t.Identifier, t.Password) {
		return auth.User{}, errNotOurs
	}
	return t.claimedUser()
}

// claimedUser returns the user whom t's identifier names, without checking the password.
func (t Token) claimedUser() (auth.User, error) {
	rest, ok := bytes.CutPrefix(t.Identifier, []byte{0})
	if !ok {
		return auth.User{}, errNotOurs
	}
	var names [3][]byte
	for i := range names {
		if names[i], rest, ok = cutField(rest); !ok {
			return auth.User{}, errNotOurs
		}
	}
	var numbers [4]int64
	for i := range numbers {
		if numbers[i], rest, ok = writable.CutVInt(rest); !ok {
			return auth.User{}, errNotOurs
		}
	}
	owner, scope, sequence, keyID := string(names[0]), string(names[1]), numbers[2], numbers[3]
	if id := uint64(keyID<<idHalfBits | sequence); id != 0 {
		return auth.User{Name: owner, Token: id}, nil
	}
	if u := auth.ParseScope(owner, scope); u.Job != "" {
		return u, nil
	}
	return auth.User{}, errNotOurs
}
