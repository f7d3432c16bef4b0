package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
)

const (
	authorityPurpose = "certificate authority 1"
	authorityName    = "Tusk cluster "
	// A node's certificate is valid from backdating before its issue until certificateLifetime after it, and
	// is replaced after renewAfter. A client's clock may therefore be a day behind a node's, or 20 days ahead.
	backdating          = 24 * time.Hour
	renewAfter          = 10 * 24 * time.Hour
	certificateLifetime = 30 * 24 * time.Hour
)

// authorityKey derives the key of the cluster's certificate authority.
func (s Secret) authorityKey() *ecdsa.PrivateKey {
	for try := byte(0); ; try++ { // about one candidate in 2³² is not a valid P-256 key
		if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), s.Sign(authorityPurpose, []byte{try})); err == nil {
			return key
		}
	}
}

// publicKey returns the certificate authority's public key. A user's credential carries that key,
// and the cluster credential derives it.
func (s Secret) publicKey() []byte {
	if c, ok := s.parseUser(); ok {
		return c.publicKey
	}
	b, _ := s.authorityKey().PublicKey.Bytes() // Bytes cannot fail for a valid key
	return b
}

func fingerprint(publicKey []byte) []byte {
	sum := sha256.Sum256(publicKey)
	return sum[:8]
}

// authority returns the template of the certificate authority's certificate. The template is the
// same on every node and at all times, so no certificate has to be stored or copied.
func (s Secret) authority() *x509.Certificate {
	id := fingerprint(s.publicKey())
	return &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: authorityName + hex.EncodeToString(id)},
		SubjectKeyId: id,
		NotBefore:    time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:     time.Date(2120, 1, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:     x509.KeyUsageCertSign,
		IsCA:         true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
}

// AuthorityPEM returns the certificate by which browsers and other outside clients can verify the
// cluster's nodes. The certificate is not secret.
func (s Secret) AuthorityPEM() ([]byte, error) {
	key, self := s.authorityKey(), s.authority()
	der, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// ServerTLS returns the TLS configuration of a node that has the given host names and IP addresses.
// The node's key and certificate are made at the first handshake, renewed at the first handshake after
// they are due, and never stored.
func (s Secret) ServerTLS(hosts ...string) *tls.Config {
	var mu sync.Mutex
	var current *tls.Certificate
	var issued time.Time
	certificate := func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		// Round strips the monotonic clock reading, so that the comparisons below use the wall clock, and the certificate is
		// renewed after a wrong clock has been corrected.
		now := time.Now().Round(0)
		if current == nil || now.Before(issued) || now.Sub(issued) > renewAfter {
			renewed, err := s.certify(hosts, now)
			if err != nil {
				return nil, err
			}
			current, issued = renewed, now
		}
		return current, nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true, GetCertificate: certificate}
}

func (s Secret) certify(hosts []string, now time.Time) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Tusk node"},
		NotBefore:   now.Add(-backdating),
		NotAfter:    now.Add(certificateLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, s.authority(), key.Public(), s.authorityKey())
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// ClientTLS returns the TLS configuration for a connection to the node at addr.
//
// The client checks that the cluster's authority signed the certificate, and the certificate's dates, so
// that a node's leaked key is of use only for a while. It does not check names: every node holds the
// authority's key and can sign for any name, and the check would break on a node that has moved.
func (s Secret) ClientTLS(addr string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // VerifyConnection does the verification instead
		VerifyConnection:   func(state tls.ConnectionState) error { return s.verify(addr, state.PeerCertificates[0]) },
	}
}

func (s Secret) verify(addr string, leaf *x509.Certificate) error {
	if s.key() == "" {
		return untrusted("%s needs a credential; name its file in TUSK_CREDENTIAL_FILE", addr)
	}
	raw := s.publicKey()
	key, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), raw)
	if err != nil {
		return untrusted("the credential is damaged; copy it again")
	}
	issuer := x509.Certificate{PublicKey: key}
	if issuer.CheckSignature(x509.ECDSAWithSHA256, leaf.RawTBSCertificate, leaf.Signature) == nil {
		return checkDates(addr, leaf, time.Now())
	}
	ours := hex.EncodeToString(fingerprint(raw))
	if theirs, ok := strings.CutPrefix(leaf.Issuer.CommonName, authorityName); ok && theirs != ours {
		return untrusted("wrong secret: the credential is that of cluster %s, and %s says it is of cluster %.16q; "+
			"check the credential's file and the address", ours, addr, theirs)
	}
	return untrusted("%s has a foreign certificate, from %.100q, which this cluster did not sign; "+
		"check the address, and what lies between", addr, leaf.Issuer.String())
}

func checkDates(addr string, leaf *x509.Certificate, now time.Time) error {
	if !now.Before(leaf.NotBefore) && !now.After(leaf.NotAfter) {
		return nil
	}
	utc := func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	return untrusted("the certificate of %s is valid from %s to %s, and this machine's clock says %s; "+
		"check the clocks of this machine and of that node", addr, utc(leaf.NotBefore), utc(leaf.NotAfter), utc(now))
}

type untrustedError struct{ error }

func untrusted(format string, args ...any) error {
	return untrustedError{errcode.Unauthenticated.Errorf(format, args...)}
}

func (e untrustedError) Unwrap() error { return e.error }

// IsUntrusted reports whether err means that a server did not prove that it belongs to the cluster.
// The client then dropped the connection before it sent any secret.
func IsUntrusted(err error) bool {
	_, ok := errors.AsType[untrustedError](err)
	return ok
}
