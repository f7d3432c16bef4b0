// Package httpserver serves a daemon's HTTP address, with and without TLS on one port.
//
// Anyone may ask /healthz and /readyz. From another machine /metrics and /about
// need the metrics token, and /debug/pprof needs the credential from anywhere. Where
// the policy calls for TLS, only health checks and Routes are served without it. A
// request that names a foreign Host or Origin is refused, so that a web page cannot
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
	"sync"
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
	// maxHeaders has room for two of the longest paths, with every byte escaped.
	maxHeaders = 128 << 10
)

// A Site is what a daemon serves.
type Site struct {
	// Role is the daemon's kind, and Dirs are the directories of its data.
	Role string
	Dirs []string
	// Calls and Metrics, if set, add to /metrics.
	Calls   *metrics.Calls
	Metrics func(context.Context, *metrics.Page)
	// Health must return promptly, even when the rest of the cluster is down.
	Health func(context.Context) Health
	// Secret is the cluster credential.
	Secret auth.Secret
	// Hosts are the names that requests may use, besides localhost, IP addresses
	// and the listener's own.
	Hosts []string
	// Routes has further handlers, by a path that each serves with all below it.
	// None of those paths may lie below another. They keep their own rule on plain text.
	Routes map[string]http.Handler
	// Pages, if set, serves every other path.
	Pages http.Handler

	stall time.Duration // in place of StallTimeout
}

// Serve answers requests on l until ctx ends, and returns once every handler has.
func (s Site) Serve(ctx context.Context, l net.Listener) error {
	own, _, _ := net.SplitHostPort(l.Addr().String())
	hosts := append([]string{own, "localhost", "127.0.0.1", "::1"}, s.Hosts...)
	var conns sync.WaitGroup
	defer conns.Wait()
	server := &http.Server{
		Handler:           refuseForeign(http.HandlerFunc(s.route), hosts),
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // it tells of each failed handshake
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       cmp.Or(s.stall, StallTimeout),
		WriteTimeout:      cmp.Or(s.stall, StallTimeout),
		MaxHeaderBytes:    maxHeaders,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				conns.Add(1)
			case http.StateClosed, http.StateHijacked:
				conns.Done()
			}
		},
	}
	mux, plain, secure := portmux.NewHTTP(l, s.Secret.ServerTLS(hosts...))
	var parts errgroup.Group
	parts.Go(func() error {
		defer server.Close()
		return mux.Serve(ctx)
	})
	for _, lane := range []net.Listener{plain, secure} {
		parts.Go(func() error {
			_ = server.Serve(lane) // a lane fails only by being closed, and the mux says why
			return nil
		})
	}
	return parts.Wait()
}

// route hands on a path as it was sent. http.ServeMux would redirect one with
// doubled slashes or dots, and escape it twice on the way: to another file's name.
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
		upgrade(w, r)
	case strings.HasPrefix(path+"/", profileRoot):
		s.profile(w, r)
	case path == "/metrics":
		s.watched(w, r, s.scrape)
	case path == "/about":
		s.watched(w, r, s.about)
	case s.Pages != nil:
		s.Pages.ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// refuseForeign admits only hosts that DNS cannot be made to point here, and
// those listed.
func refuseForeign(next http.Handler, hosts []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		listed := slices.ContainsFunc(hosts, func(name string) bool { return strings.EqualFold(name, host) })
		if _, err := netip.ParseAddr(host); err != nil && host != "localhost" && !listed {
			http.Error(w, "unknown Host: use the daemon's IP address or localhost, or list the name with --http-hosts", http.StatusForbidden)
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
