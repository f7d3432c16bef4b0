// Package httpserver serves a daemon's HTTP address, with and without TLS on one port.
//
// Anyone may ask for /healthz and /readyz. From another machine or account, /metrics and /about need
// the metrics token. /debug/pprof always needs the cluster credential. Where the TLS policy requires
// TLS, only the health checks and the Site's Routes are served in plain text. A request with an
// unknown Host header, or the Origin header of another site, is refused, so that a web page cannot
// reach a daemon through its visitor's browser.
package httpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/base/metrics"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
)

// Health is a daemon's answer to /readyz.
type Health struct {
	// Waiting says why the daemon is not ready, and is empty when it is.
	Waiting string `json:"waiting,omitempty"`
	// Leader marks the leading namenode and the active jobtracker.
	Leader bool `json:"leader"`
}

const (
	headerTimeout = 10 * time.Second
	idleTimeout   = time.Minute
	// maxHeaders bounds a request's URL and headers. It has room for a rename's two paths, each of
	// the greatest length and with every byte escaped.
	maxHeaders = 128 << 10
)

// A Site describes what a daemon serves on its HTTP address.
type Site struct {
	// Role is the kind of daemon, such as "namenode". Dirs are its data directories.
	Role string
	Dirs []string
	// Calls and Metrics, if set, add the daemon's own series to /metrics.
	Calls   *metrics.Calls
	Metrics func(context.Context, *metrics.Page)
	// Health returns the daemon's answer to /readyz. It must return promptly, even when the rest of the cluster is down.
	Health func(context.Context) Health
	// Secret is the cluster credential.
	Secret auth.Secret
	// Hosts are the names that a request's Host header may have, besides localhost, any IP address
	// and the listener's own name.
	Hosts []string
	// Routes maps a path to the handler for that path and all below it. No path in the map may lie
	// below another. These handlers get plain-text requests too, and decide themselves whether to
	// serve them.
	Routes map[string]http.Handler
	// Pages, if set, serves every other path.
	Pages http.Handler

	stall time.Duration // replaces StallTimeout in tests
}

// Serve answers requests on l until ctx ends, and returns once every handler has.
func (s Site) Serve(ctx context.Context, l net.Listener) error {
	own, _, _ := net.SplitHostPort(l.Addr().String())
	hosts := append([]string{own, "localhost", "127.0.0.1", "::1"}, s.Hosts...)
	conns := newConnections()
	defer conns.open.Wait()
	server := &http.Server{
		Handler: refusePastLimit(refuseForeign(http.HandlerFunc(s.route), hosts)),
		// net/http logs every failed TLS handshake, which is noise at any level but debug.
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       cmp.Or(s.stall, StallTimeout),
		WriteTimeout:      cmp.Or(s.stall, StallTimeout),
		MaxHeaderBytes:    maxHeaders,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return withAccountLookup(conns.admit(ctx, conn), conn)
		},
		ConnState: conns.observe,
	}
	mux, plain, secure := portmux.NewHTTP(l, s.Secret.ServerTLS(hosts...))
	var parts errgroup.Group
	parts.Go(func() error {
		defer server.Close()
		return mux.Serve(ctx)
	})
	for _, listener := range []net.Listener{plain, secure} {
		parts.Go(func() error {
			_ = server.Serve(listener) // Serve fails only when the mux closes the listener; the mux returns the cause
			return nil
		})
	}
	return parts.Wait()
}

// route dispatches a request by its path exactly as it was sent. http.ServeMux would redirect a
// path with doubled slashes or dots, and escape it twice in doing so, which for WebHDFS names
// another file.
func (s Site) route(w http.ResponseWriter, r *http.Request) {
	for root, handler := range s.Routes {
		if strings.HasPrefix(r.URL.Path+"/", root+"/") {
			handler.ServeHTTP(w, r)
			return
		}
	}
	switch path := r.URL.Path; {
	case path == "/healthz":
		_, _ = io.WriteString(w, "ok\n")
	case path == "/readyz":
		h := s.Health(r.Context())
		w.Header().Set("Content-Type", "application/json")
		if h.Waiting != "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(h)
	case r.TLS == nil && s.Secret.NeedsTLS(r.RemoteAddr):
		redirectToTLS(w, r)
	case strings.HasPrefix(path+"/", profileRoot):
		s.profile(w, r)
	case path == "/metrics":
		s.serveMonitoring(w, r, s.scrape)
	case path == "/about":
		s.serveMonitoring(w, r, s.about)
	case s.Pages != nil:
		s.Pages.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// refuseForeign guards against DNS rebinding and cross-site requests. It admits a Host header only
// if that is an IP address, localhost or one of hosts, and an Origin header only if that is this
// server's own.
func refuseForeign(next http.Handler, hosts []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		listed := slices.ContainsFunc(hosts, func(name string) bool { return strings.EqualFold(name, host) })
		if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && !listed {
			const advice = "use the daemon's IP address or localhost, or list the name with --http-hosts"
			http.Error(w, "unknown Host: "+advice, http.StatusForbidden)
			return
		}
		scheme := "http://"
		if r.TLS != nil {
			scheme = "https://"
		}
		if origin := r.Header.Get("Origin"); origin != "" && origin != scheme+r.Host {
			http.Error(w, "requests from another Origin are refused", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
