package auth

import (
	"crypto/x509"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestANodeRenewsItsCertificateAndAClientChecksItsDates(t *testing.T) {
	const day = 24 * time.Hour
	synctest.Test(t, func(t *testing.T) {
		secret := NewSecret()
		server := secret.ServerTLS()
		present := func() *x509.Certificate {
			cert, err := server.GetCertificate(nil)
			if err != nil {
				t.Fatal(err)
			}
			leaf, err := x509.ParseCertificate(cert.Certificate[0])
			if err != nil {
				t.Fatal(err)
			}
			return leaf
		}
		first := present()
		if !present().Equal(first) {
			t.Error("a certificate was made for each handshake")
		}
		for range 100 {
			time.Sleep(day)
			leaf := present()
			if err := secret.verify("node:1", leaf); err != nil || time.Until(leaf.NotAfter) < 20*day {
				t.Fatalf("at %s the certificate lasts until %s: %v", time.Now(), leaf.NotAfter, err)
			}
		}

		future, err := secret.certify(nil, time.Now().Add(day+time.Minute))
		if err != nil {
			t.Fatal(err)
		}
		early, err := x509.ParseCertificate(future.Certificate[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, leaf := range []*x509.Certificate{first, early} {
			if err := secret.verify("node:1", leaf); !IsUntrusted(err) || !strings.Contains(err.Error(), "check the clocks") {
				t.Errorf("a certificate from %s to %s got error %v", leaf.NotBefore, leaf.NotAfter, err)
			}
		}
	})
}
