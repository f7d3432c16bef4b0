package auth

import (
	"encoding/base64"
	"strings"

	"github.com/tusk/tusk/proto/fspb"
)

// A User identifies the holder of a user's credential, a job token or a delegation token. A user's credential and a job
// token are each a single string of dot-separated fields:
//
//	user1 . name . scope . the authority's public key . MAC of all before it
//
// with each field in unpadded URL-safe base64. The scope is SERIAL for a user's credential, and
// SERIAL@JOB for a job token.
type User struct {
	Name string
	// Serial distinguishes this credential from others that were issued to Name, so that a revoked
	// credential stays invalid when the user gets a new one. A job token has the serial of its
	// user's credential, or none if that user has no credential.
	Serial string
	// Job is the ID of the job that a job token was issued for.
	Job string
	// Token is the ID of a delegation token.
	Token uint64
}

// Scope returns the user's Serial and Job as one string, which ParseScope reverses.
func (u User) Scope() string {
	if u.Job == "" {
		return u.Serial
	}
	return u.Serial + "@" + u.Job
}

// ParseScope returns the User who has the given name, and the Serial and Job that scope holds.
func ParseScope(name, scope string) User {
	serial, job, _ := strings.Cut(scope, "@")
	return User{Name: name, Serial: serial, Job: job}
}

// CheckRequest returns the request that asks the namenodes whether u's credential or token is still
// valid.
func (u User) CheckRequest() *fspb.CheckUserRequest {
	return &fspb.CheckUserRequest{Name: u.Name, Serial: u.Serial, Job: u.Job, Token: u.Token}
}

// JobTokenRecord returns the key of the jobtracker's record that keeps a job's token valid. The
// jobtracker stores the record in the namenodes while the job runs.
func JobTokenRecord(job string) string { return "run/" + job + "/token" }

const (
	userMark    = "user1."
	userPurpose = "user credential"
)

var base64URL = base64.RawURLEncoding

// Issue returns a credential that is bound to one user. If u has a Job, the credential is a job token.
func (s Secret) Issue(u User) Secret {
	encode := base64URL.EncodeToString
	claims := userMark + encode([]byte(u.Name)) + "." + encode([]byte(u.Scope())) + "." + encode(s.publicKey())
	return Secret(claims + "." + encode(s.Sign(userPurpose, []byte(claims))))
}

// Issued reports whether presented is a user's credential or a job token that the cluster credential
// s has signed, and returns its user. Only the namenodes know whether it is still valid.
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
		User:      ParseScope(string(fields[0]), string(fields[1])),
		publicKey: fields[2],
		claims:    key[:strings.LastIndexByte(key, '.')],
		mac:       fields[3],
	}, true
}
