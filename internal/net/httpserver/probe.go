package httpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/tusk/tusk/internal/base/buildinfo"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
)

const maxAnswerSize = 64 << 10

// About is a daemon's answer to /about.
type About struct {
	Role    string    `json:"role"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Disks   []Disk    `json:"disks"`
}

func (s Site) about(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(About{Role: s.Role, Version: buildinfo.Version(), Disks: s.disks(), Time: time.Now()})
}

// Probe asks the daemon whose HTTP address is addr (host:port) for its health. It asks in plain
// text, which every daemon allows for /readyz.
func Probe(ctx context.Context, addr string) (Health, error) {
	return get[Health](ctx, auth.Secret("").WithPolicy(auth.Off), addr, "/readyz", "")
}

// FetchAbout returns a daemon's /about page. It presents the metrics token, which it derives from
// the cluster credential.
func FetchAbout(ctx context.Context, secret auth.Secret, addr string) (About, error) {
	return get[About](ctx, secret, addr, "/about", secret.MetricsToken())
}

func get[T any](ctx context.Context, secret auth.Secret, addr, page string, token auth.Secret) (answer T, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+page, nil)
	if err != nil {
		return answer, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+string(token))
	}
	// The URL's scheme is always http, because portmux.Dial decides whether to use TLS.
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return portmux.Dial(ctx, secret, addr, headerTimeout)
	}
	// A bare Transport ignores proxy settings and redirects. Without keep-alives it leaves no
	// connection open.
	resp, err := (&http.Transport{DisableKeepAlives: true, DialContext: dial}).RoundTrip(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxAnswerSize)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("%s%s answered %s: %w", addr, page, resp.Status, err)
	}
	return answer, nil
}
