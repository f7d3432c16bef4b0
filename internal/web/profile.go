package web

import (
	"net/http"
	"net/http/pprof"
	"strings"
)

const profileRoot = "/debug/pprof/"

// profile serves Go's profiles to a holder of the credential. They show what
// the daemon is working on, and taking one slows it.
func (s Site) profile(w http.ResponseWriter, r *http.Request) {
	if !s.Bearer(r) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, `profiles need the cluster credential, in the header "Authorization: Bearer CREDENTIAL"`, http.StatusUnauthorized)
		return
	}
	switch strings.TrimPrefix(r.URL.Path, profileRoot) {
	case "cmdline":
		pprof.Cmdline(w, r)
	case "profile":
		pprof.Profile(w, r)
	case "symbol":
		pprof.Symbol(w, r)
	case "trace":
		pprof.Trace(w, r)
	default:
		pprof.Index(w, r)
	}
}

// Bearer reports whether r presents the cluster credential as a bearer token.
func (s Site) Bearer(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && s.Secret.Matches(token)
}
