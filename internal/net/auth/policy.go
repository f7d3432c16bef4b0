package auth

import (
	"net"
	"net/netip"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
)

// A Policy says which connections use TLS.
type Policy string

// The policies.
const (
	Remote Policy = "remote" // all but loopback; the default
	Always Policy = "always" // loopback is a network like any other
	Off    Policy = "off"    // none has to
)

// ParsePolicy takes "" for the default.
func ParsePolicy(text string) (Policy, error) {
	switch p := Policy(text); p {
	case "":
		return Remote, nil
	case Remote, Always, Off:
		return p, nil
	}
	return "", errcode.Invalid.Errorf("%q is not %s, %s or %s", text, Remote, Always, Off)
}

// A policy rides in front of its credential, as in "tls=off:KEY". So it reaches
// every connection that the credential does, down to those of a task.
const policyMark = "tls="

func (s Secret) split() (Policy, string) {
	if rest, marked := strings.CutPrefix(string(s), policyMark); marked {
		policy, key, _ := strings.Cut(rest, ":")
		return Policy(policy), key
	}
	return Remote, string(s)
}

// key returns the credential without its policy.
func (s Secret) key() string {
	_, key := s.split()
	return key
}

// Policy returns the policy under which s is used.
func (s Secret) Policy() Policy {
	p, _ := s.split()
	return p
}

// WithPolicy returns the same credential under another policy.
func (s Secret) WithPolicy(p Policy) Secret {
	if p == Remote {
		return Secret(s.key())
	}
	return Secret(policyMark + string(p) + ":" + s.key())
}

// NeedsTLS reports whether a connection to or from a host:port must use TLS.
func (s Secret) NeedsTLS(addr string) bool {
	p := s.Policy()
	return p != Off && (p != Remote || !IsLoopback(addr))
}

// IsLoopback reports whether a host:port address can only mean this machine.
func IsLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
