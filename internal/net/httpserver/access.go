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

// IsTrustedLocal reports whether r comes from this machine, and the policy trusts that.
// It looks at the Host too, since what a proxy here relays comes from loopback.
func IsTrustedLocal(secret auth.Secret, r *http.Request) bool {
	return secret.Policy() != auth.Always && auth.IsLoopback(r.RemoteAddr) && (auth.IsLoopback(r.Host) || auth.IsLoopback(r.Host+":80"))
}

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// HasCredential reports whether r presents the cluster credential as a bearer token.
func HasCredential(secret auth.Secret, r *http.Request) bool { return secret.Matches(bearerToken(r)) }

// watched serves a page about the daemon to those who may watch it.
func (s Site) watched(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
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

// upgrade answers a request that should have used TLS. One with a secret is not
// sent on, or its client would never learn that it is giving that away.
func upgrade(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet || r.Header.Get("Authorization") != "" {
		http.Error(w, "this request came in plain text; use https, on the same port", http.StatusForbidden)
		return
	}
	http.Redirect(w, r, "https://"+r.Host+r.URL.RequestURI(), http.StatusTemporaryRedirect)
}
