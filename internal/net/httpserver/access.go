package httpserver

import (
	"net/http"
	"strings"

	"github.com/tusk/tusk/internal/net/auth"
)

// URL returns the address of a page of the daemon whose HTTP address is addr.
func URL(secret auth.Secret, addr, page string) string {
	if secret.NeedsTLS(addr) {
		return "https://" + addr + page
	}
	return "http://" + addr + page
}

// IsTrustedLocal reports whether r comes from this machine and the TLS policy trusts loopback. It
// checks the Host header too, because a request that a proxy on this machine relays from elsewhere
// also arrives from loopback.
func IsTrustedLocal(secret auth.Secret, r *http.Request) bool {
	localHost := auth.IsLoopback(r.Host) || auth.IsLoopback(r.Host+":80")
	return secret.Policy() != auth.Always && auth.IsLoopback(r.RemoteAddr) && localHost
}

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// HasCredential reports whether r presents the cluster credential as a bearer token.
func HasCredential(secret auth.Secret, r *http.Request) bool { return secret.Matches(bearerToken(r)) }

// serveMonitoring serves /metrics or /about to a local caller, or to one who has the metrics token
// or the cluster credential.
func (s Site) serveMonitoring(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
	if IsTrustedLocal(s.Secret, r) || HasCredential(s.Secret, r) || s.Secret.MetricsToken().Matches(bearerToken(r)) {
		serve(w, r)
		return
	}
	challenge(w, `from another machine this needs the metrics token, in the header "Authorization: Bearer TOKEN"`)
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
