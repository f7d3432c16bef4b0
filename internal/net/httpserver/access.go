package httpserver

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/loopback"
)

// URL returns the address of a page of the daemon whose HTTP address is addr.
func URL(secret auth.Secret, addr, page string) string {
	if secret.NeedsTLS(addr) {
		return "https://" + addr + page
	}
	return "http://" + addr + page
}

// accountKey is the context key of a function that identifies the other end of a request's connection.
type accountKey struct{}

// withAccountLookup prepares a connection's context for IdentifyAccount. The kernel is asked at most once for each
// connection, and only if a request needs the answer.
func withAccountLookup(ctx context.Context, conn net.Conn) context.Context {
	identify := sync.OnceValues(func() (loopback.Account, error) { return loopback.Identify(conn) })
	return context.WithValue(ctx, accountKey{}, identify)
}

// IdentifyAccount returns the account on this machine that sent r to a Site, or an error that says why no account
// can be named. It checks the Host header too, because a request that a proxy on this machine relays from elsewhere
// also arrives from loopback.
func IdentifyAccount(secret auth.Secret, r *http.Request) (loopback.Account, error) {
	identify, ok := r.Context().Value(accountKey{}).(func() (loopback.Account, error))
	switch {
	case secret.Policy() == auth.Always:
		return loopback.Account{}, errors.New("this daemon runs with tls = always")
	case !ok || !auth.IsLoopback(r.RemoteAddr):
		return loopback.Account{}, errors.New("the caller is not on loopback")
	case !auth.IsLoopback(r.Host) && !auth.IsLoopback(r.Host+":80"):
		return loopback.Account{}, errors.New("the request's Host header is not a loopback address")
	}
	return identify()
}

// LocalAccount is IdentifyAccount for a caller that does not need the reason for a failure.
func LocalAccount(secret auth.Secret, r *http.Request) (loopback.Account, bool) {
	account, err := IdentifyAccount(secret, r)
	return account, err == nil
}

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// HasCredential reports whether r presents the cluster credential as a bearer token.
func HasCredential(secret auth.Secret, r *http.Request) bool { return secret.Matches(bearerToken(r)) }

// serveMonitoring serves /metrics or /about to a caller who has the metrics token or the cluster credential, or
// who is root or the daemon's own account on this machine.
func (s Site) serveMonitoring(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	allowed := HasCredential(s.Secret, r) || s.Secret.MetricsToken().Matches(bearerToken(r))
	if !allowed {
		account, _ := LocalAccount(s.Secret, r)
		allowed = account.Trusted
	}
	if !allowed {
		challenge(w, `from another machine or account this needs the metrics token, in the header `+
			`"Authorization: Bearer TOKEN"`)
		return
	}
	serve(w, r)
}

func challenge(w http.ResponseWriter, why string) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	http.Error(w, why, http.StatusUnauthorized)
}

// redirectToTLS answers a plain-text request that should have used TLS. A request with an
// Authorization header is refused instead of redirected, or its client would never learn that it is
// sending a secret in the clear.
func redirectToTLS(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.Header.Get("Authorization") != "" {
		http.Error(w, "this request came in plain text; use https, on the same port", http.StatusForbidden)
		return
	}
	http.Redirect(w, r, "https://"+r.Host+r.URL.RequestURI(), http.StatusTemporaryRedirect)
}
