// Package auth owns the cluster credential and all that derives from it: users'
// credentials, block tokens, and the authority that signs the nodes' certificates.
//
// Whoever holds the cluster credential is fully trusted. An empty one matches
// nothing, so a daemon that was given none lets nobody in.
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

// A Secret is a credential: the cluster's, or for a client, perhaps a user's.
type Secret string

// NewSecret returns a random credential.
func NewSecret() Secret { return Secret(rand.Text() + rand.Text()) }

// maxSecretFile keeps a credential within the headers of a call.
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
	// It travels in a header, which takes only visible ASCII.
	if s == "" || strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s does not hold a credential: expected one word of ASCII text", path)
	}
	return Secret(s), nil
}

// Matches reports, in constant time, whether presented is this credential.
func (s Secret) Matches(presented string) bool {
	return s.key() != "" && hmac.Equal([]byte(s.key()), []byte(Secret(presented).key()))
}

// Sign returns a MAC of msg that is good for one purpose only.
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

// MetricsToken returns a secret that opens the daemons' metrics, and nothing else.
func (s Secret) MetricsToken() Secret {
	if s.key() == "" {
		return ""
	}
	return Secret(base64URL.EncodeToString(s.Sign("metrics token", nil)))
}

// Guessable reports whether s is too short to face a network, where anyone who has
// seen a node's certificate can try guesses offline.
func (s Secret) Guessable() bool { return len(s.key()) < 32 }

// LogValue keeps the credential out of logs.
func (Secret) LogValue() slog.Value { return slog.StringValue("[secret]") }
