package auth

import (
	"net"
	"net/netip"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
)

// A Policy says which connections use TLS.
type Policy string

// The TLS policies, as the "tls" setting spells them.
const (
	Remote Policy = "remote" // every connection except those on loopback; the default
	Always Policy = "always" // every connection, including those on loopback
	Off    Policy = "off"    // no connection has to use TLS
)

// ParsePolicy parses the value of the "tls" setting. An empty value gives the default, Remote.
func ParsePolicy(text string) (Policy, error) {
	switch p := Policy(text); p {
	case "":
		return Remote, nil
	case Remote, Always, Off:
		return p, nil
	}
	return "", errcode.Invalid.Errorf("%q is not %s, %s or %s", text, Remote, Always, Off)
}

// policyMark starts the prefix that stores a policy within a Secret, as in "tls=off:KEY". The
// policy therefore reaches every connection that the credential does, even those of a task.
const policyMark = "tls="

func (s Secret) split() (Policy, string) {
	if rest, marked := strings.CutPrefix(string(s), policyMark); marked {
		policy, key, _ := strings.Cut(rest, ":")
		return Policy(policy), key
	}
	return Remote, string(s)
}

// key returns the credential without the prefix that stores its TLS policy.
func (s Secret) key() string {
	_, key := s.split()
	return key
}

// Policy returns the TLS policy that is stored in s, which says which connections use TLS.
func (s Secret) Policy() Policy {
	p, _ := s.split()
	return p
}

// WithPolicy returns the same credential with the TLS policy p.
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

// IsLoopback reports whether a host:port address is "localhost" or a loopback IP address.
func IsLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
