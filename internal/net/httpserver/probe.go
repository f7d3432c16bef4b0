package httpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tusk/tusk/internal/base/buildinfo"
	"github.com/tusk/tusk/internal/net/auth"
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
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, URL(secret, addr, page), nil)
	if err != nil {
		return answer, err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+string(token))
	}
	// A bare Transport ignores proxy settings and redirects. Without keep-alives it leaves no
	// connection open.
	resp, err := (&http.Transport{DisableKeepAlives: true, TLSClientConfig: secret.ClientTLS(addr)}).RoundTrip(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxAnswerSize)).Decode(&answer); err != nil {
		return answer, fmt.Errorf("%s answered %s: %w", req.URL, resp.Status, err)
	}
	return answer, nil
}
