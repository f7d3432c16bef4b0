// Package auth owns the cluster credential and all that derives from it: users'
// credentials, block tokens, and the authority that signs the nodes' certificates.
//
// Whoever holds the cluster credential is fully trusted. An empty credential matches nothing, so a
// daemon that was given no credential admits nobody.
package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
)

// A Secret is a credential. A daemon has the cluster credential, and a client has either that or a
// user's credential.
type Secret string

// NewSecret returns a random credential.
func NewSecret() Secret { return Secret(rand.Text() + rand.Text()) }

// maxSecretFile limits the size of a credential's file, so that the credential fits in the headers
// of a gRPC call.
const maxSecretFile = 4096

// ReadSecret reads a credential from a file, ignoring the blanks around it.
func ReadSecret(path string) (Secret, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("read the credential: %w", err)
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, maxSecretFile+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("read the credential: %w", err)
	case len(b) > maxSecretFile:
		return "", fmt.Errorf("%s does not hold a credential: it has more than %d bytes", path, maxSecretFile)
	}
	s := strings.TrimSpace(strings.TrimPrefix(string(b), "\uFEFF"))
	// The credential travels in a gRPC header, which allows only visible ASCII.
	if s == "" || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s does not hold a credential: expected one word of ASCII text", path)
	}
	return Secret(s), nil
}

// Matches reports, in constant time, whether presented is this credential.
func (s Secret) Matches(presented string) bool {
	return s.key() != "" && hmac.Equal([]byte(s.key()), []byte(Secret(presented).key()))
}

// Sign returns an HMAC of msg. The purpose is signed too, so that a signature made for one purpose
// cannot be used for another.
func (s Secret) Sign(purpose string, msg []byte) []byte {
	mac := hmac.New(sha256.New, []byte(s.key()))
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(msg)
	return mac.Sum(nil)
}

// Signed reports whether signature is what Sign returns for purpose and msg.
func (s Secret) Signed(purpose string, msg, signature []byte) bool {
	return s.key() != "" && hmac.Equal(s.Sign(purpose, msg), signature)
}

// MetricsToken returns a token, derived from the credential, that gives access to the daemons'
// /metrics and /about pages and to nothing else.
func (s Secret) MetricsToken() Secret {
	if s.key() == "" {
		return ""
	}
	return Secret(base64URL.EncodeToString(s.Sign("metrics token", nil)))
}

// Guessable reports whether s is too short for a cluster on a network. Anyone who has seen a node's
// certificate can test guesses of the credential offline.
func (s Secret) Guessable() bool { return len(s.key()) < 32 }

// LogValue keeps the credential out of logs.
func (Secret) LogValue() slog.Value { return slog.StringValue("[secret]") }
