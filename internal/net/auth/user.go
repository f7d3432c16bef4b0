package auth

import (
	"encoding/base64"
	"strings"
)

// A User is whom a credential was issued to. The credential is one word:
//
//	user1 . name . serial . the authority's public key . MAC of all before it
//
// with each field in unpadded URL-safe base64.
type User struct {
	Name string
	// Serial tells this credential from others that were issued to Name.
	Serial string
}

const (
	userMark    = "user1."
	userPurpose = "user credential"
)

var base64URL = base64.RawURLEncoding

// Issue returns a credential that is bound to one user.
func (s Secret) Issue(u User) Secret {
	claims := userMark + base64URL.EncodeToString([]byte(u.Name)) + "." + base64URL.EncodeToString([]byte(u.Serial)) + "." + base64URL.EncodeToString(s.publicKey())
	return Secret(claims + "." + base64URL.EncodeToString(s.Sign(userPurpose, []byte(claims))))
}

// Issued returns the user of a credential that this cluster's has signed. Only
// the namenodes know whether it has been revoked since.
func (s Secret) Issued(presented Secret) (User, bool) {
	c, ok := presented.parseUser()
	return c.User, ok && s.Signed(userPurpose, []byte(c.claims), c.mac)
}

// User returns the name that s claims to be bound to, or "" if it is not a user's.
func (s Secret) User() string {
	c, _ := s.parseUser()
	return c.Name
}

type userCredential struct {
	User
	publicKey []byte
	claims    string
	mac       []byte
}

func (s Secret) parseUser() (userCredential, bool) {
	key := s.key()
	rest, ok := strings.CutPrefix(key, userMark)
	if !ok || strings.Count(rest, ".") != 3 {
		return userCredential{}, false
	}
	var fields [][]byte
	for text := range strings.SplitSeq(rest, ".") {
		field, err := base64URL.DecodeString(text)
		if err != nil || len(field) == 0 {
			return userCredential{}, false
		}
		fields = append(fields, field)
	}
	return userCredential{User{string(fields[0]), string(fields[1])}, fields[2], key[:strings.LastIndexByte(key, '.')], fields[3]}, true
}
