// Package web serves a daemon's HTTP address.
//
// Every daemon answers /healthz, /readyz and /metrics without a credential, and
// /debug/pprof with one. A request that names a foreign Host or Origin is
// refused, so that a web page cannot reach a daemon through its visitor's browser.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/metrics"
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
	maxHealthSize = 64 << 10
)

// A Site is what a daemon serves.
type Site struct {
	// Role is the daemon's kind, and Dirs are the folders of its data.
	Role string
	Dirs []string
	// Calls and Metrics, if set, add to /metrics.
	Calls   *metrics.Calls
	Metrics func(context.Context, *metrics.Page)
	// Health must return promptly, even when the rest of the cluster is down.
	Health func(context.Context) Health
	// Secret opens the profiles.
	Secret auth.Secret
	// Hosts are the names that requests may use, besides localhost and IP addresses.
	Hosts []string
	// Routes has further handlers, by a path that each serves with all below it.
	// None of those paths may lie below another.
	Routes map[string]http.Handler
	// Pages, if set, serves every other path.
	Pages http.Handler
}

// URL returns the address of a page of the daemon whose HTTP address is addr.
func URL(addr, page string) string { return "http://" + addr + page }

// Serve answers requests on l until ctx ends, and returns once every handler has.
func (s Site) Serve(ctx context.Context, l net.Listener) error {
	var conns sync.WaitGroup
	defer conns.Wait()
	server := &http.Server{
		Handler:           refuseForeign(http.HandlerFunc(s.route), s.Hosts),
		ReadHeaderTimeout: headerTimeout,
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
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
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
	case strings.HasPrefix(path+"/", profileRoot):
		s.profile(w, r)
	case path == "/metrics":
		s.scrape(w, r)
	case path == "/healthz":
		_, _ = io.WriteString(w, "ok\n")
	case path == "/readyz":
		h := s.Health(r.Context())
		w.Header().Set("Content-Type", "application/json")
		if h.Waiting != "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(h)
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
		if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
			http.Error(w, "requests from another Origin are refused", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// direct ignores proxy settings, and keeps no connection after a request.
var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// Probe asks the daemon whose HTTP address is addr (host:port) for its health.
func Probe(ctx context.Context, addr string) (Health, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/readyz", nil)
	if err != nil {
		return Health{}, err
	}
	resp, err := direct.Do(req)
	if err != nil {
		return Health{}, err
	}
	defer resp.Body.Close()
	var h Health
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxHealthSize)).Decode(&h); err != nil {
		return Health{}, fmt.Errorf("%s answered %s: %w", req.URL, resp.Status, err)
	}
	return h, nil
}
