package auth

import (
	"encoding/base64"
	"strings"
)

// A User identifies the holder of a user's credential. The credential is one word:
//
//	user1 . name . serial . the authority's public key . MAC of all before it
//
// with each field in unpadded URL-safe base64.
type User struct {
	Name string
	// Serial distinguishes this credential from others that were issued to Name, so that a revoked
	// credential stays invalid when the user gets a new one.
	Serial string
}

const (
	userMark    = "user1."
	userPurpose = "user credential"
)

var base64URL = base64.RawURLEncoding

// Issue returns a credential that is bound to one user.
func (s Secret) Issue(u User) Secret {
	encode := base64URL.EncodeToString
	claims := userMark + encode([]byte(u.Name)) + "." + encode([]byte(u.Serial)) + "." + encode(s.publicKey())
	return Secret(claims + "." + encode(s.Sign(userPurpose, []byte(claims))))
}

// Issued reports whether presented is a user's credential that the cluster credential s has signed,
// and returns its user. Only the namenodes know whether that credential has been revoked since.
func (s Secret) Issued(presented Secret) (User, bool) {
	c, ok := presented.parseUser()
	return c.User, ok && s.Signed(userPurpose, []byte(c.claims), c.mac)
}

// User returns the user name in a user's credential, without checking the signature. It returns ""
// for the cluster credential.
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
	return userCredential{
		User:      User{Name: string(fields[0]), Serial: string(fields[1])},
		publicKey: fields[2],
		claims:    key[:strings.LastIndexByte(key, '.')],
		mac:       fields[3],
	}, true
}
