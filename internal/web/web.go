// Package web serves a daemon's HTTP address.
//
// Every daemon answers /healthz and /readyz, without a credential. A request
// that names a foreign Host or Origin is refused, so that a web page cannot
// reach a daemon through its visitor's browser.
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
	"time"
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

// Serve answers requests on l until ctx ends. The health function must return
// promptly, even when the rest of the cluster is down.
func Serve(ctx context.Context, l net.Listener, health func(context.Context) Health) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		h := health(r.Context())
		w.Header().Set("Content-Type", "application/json")
		if h.Waiting != "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(h)
	})
	server := &http.Server{
		Handler:           refuseForeign(mux),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// refuseForeign admits only hosts that DNS cannot be made to point here.
func refuseForeign(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if _, err := netip.ParseAddr(host); err != nil && host != "localhost" {
			http.Error(w, "unknown Host: use the daemon's IP address or localhost", http.StatusForbidden)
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
