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
	// certificateLifetime is within what browsers accept of a private authority.
	certificateLifetime = 800 * 24 * time.Hour
)

// authorityKey derives the key of the cluster's certificate authority.
func (s Secret) authorityKey() *ecdsa.PrivateKey {
	for try := byte(0); ; try++ { // one draw in 2³² is out of range
		if key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), s.Sign(authorityPurpose, []byte{try})); err == nil {
			return key
		}
	}
}

// publicKey returns that of the authority, which a user's credential carries.
func (s Secret) publicKey() []byte {
	if c, ok := s.parseUser(); ok {
		return c.publicKey
	}
	b, _ := s.authorityKey().PublicKey.Bytes() // the key is valid
	return b
}

func fingerprint(publicKey []byte) []byte {
	sum := sha256.Sum256(publicKey)
	return sum[:8]
}

// authority is the same on every node, and at all times.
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

// AuthorityPEM returns the certificate by which browsers and other outside clients
// can verify the cluster's nodes. It is no secret.
func (s Secret) AuthorityPEM() ([]byte, error) {
	key, self := s.authorityKey(), s.authority()
	der, err := x509.CreateCertificate(rand.Reader, self, self, key.Public(), key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}

// ServerTLS returns the settings of a node that goes by the given names and IP
// addresses. Its key is made on first use, and never stored.
func (s Secret) ServerTLS(hosts ...string) *tls.Config {
	certificate := sync.OnceValues(func() (*tls.Certificate, error) { return s.certify(hosts) })
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		SessionTicketsDisabled: true,
		GetCertificate:         func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}
}

func (s Secret) certify(hosts []string) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	from := time.Now().Add(-24 * time.Hour)
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Tusk node"},
		NotBefore:   from,
		NotAfter:    from.Add(certificateLifetime),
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

// ClientTLS returns the settings for a connection to the node at addr.
//
// Only the authority's signature is checked. Any node can sign for any name and
// date, so checking those would only add ways to fail: a moved node, a wrong clock.
func (s Secret) ClientTLS(addr string) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // VerifyConnection takes its place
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
	if (&x509.Certificate{PublicKey: key}).CheckSignature(x509.ECDSAWithSHA256, leaf.RawTBSCertificate, leaf.Signature) == nil {
		return nil
	}
	ours := hex.EncodeToString(fingerprint(raw))
	if theirs, ok := strings.CutPrefix(leaf.Issuer.CommonName, authorityName); ok && theirs != ours {
		return untrusted("wrong secret: the credential is that of cluster %s, and %s says it is of cluster %.16q; check the credential's file and the address", ours, addr, theirs)
	}
	return untrusted("%s has a foreign certificate, from %.100q, which this cluster did not sign; check the address, and what lies between", addr, leaf.Issuer.String())
}

type untrustedError struct{ error }

func untrusted(format string, args ...any) error {
	return untrustedError{errcode.Unauthenticated.Errorf(format, args...)}
}

func (e untrustedError) Unwrap() error { return e.error }

// IsUntrusted reports whether err is that of a connection which was dropped, before
// any secret was sent, because its server did not prove that it is of the cluster.
func IsUntrusted(err error) bool {
	_, ok := errors.AsType[untrustedError](err)
	return ok
}
