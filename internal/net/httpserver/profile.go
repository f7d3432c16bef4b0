package httpserver

import (
	"net/http"
	"net/http/pprof"
	"strings"
)

const profileRoot = "/debug/pprof/"

// profile serves Go's profiles. It requires the cluster credential, because a profile shows what
// the daemon is working on, and taking one slows the daemon.
func (s Site) profile(w http.ResponseWriter, r *http.Request) {
	if !HasCredential(s.Secret, r) {
		challenge(w, `profiles need the cluster credential, in the header "Authorization: Bearer CREDENTIAL"`)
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
