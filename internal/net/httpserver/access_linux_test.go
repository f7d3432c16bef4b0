package httpserver

import (
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"testing"

	"github.com/tusk/tusk/internal/net/auth"
)

func TestOwnAccountNeedsNoMetricsTokenUnlessItIsAProxy(t *testing.T) {
	for _, c := range []struct {
		policy       auth.Policy
		scheme, host string
		want         int
	}{
		{auth.Remote, "http", "localhost", http.StatusOK},
		{auth.Remote, "https", "127.0.0.1:9870", http.StatusOK},
		{auth.Remote, "http", "192.0.2.1:9870", http.StatusUnauthorized},
		{auth.Always, "https", "localhost", http.StatusUnauthorized},
	} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		var serving sync.WaitGroup
		serving.Go(func() { _ = Site{Secret: auth.Secret("secret").WithPolicy(c.policy)}.Serve(t.Context(), l) })
		t.Cleanup(serving.Wait)

		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, c.scheme+"://"+l.Addr().String()+"/about", nil)
		req.Host = c.host
		browser := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
		resp, err := browser.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		if _ = resp.Body.Close(); resp.StatusCode != c.want {
			t.Errorf("%+v: got %s", c, resp.Status)
		}
	}
}
