package web

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestForeignRequestsAreRefused(t *testing.T) {
	handler := refuseForeign(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), []string{"Tusk.example"})
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"127.0.0.1:9870", "", http.StatusOK},
		{"[::1]:9870", "http://[::1]:9870", http.StatusOK},
		{"localhost:9870", "", http.StatusOK},
		{"tusk.example:9870", "", http.StatusOK},
		{"rebound.example:9870", "", http.StatusForbidden},
		{"127.0.0.1:9870", "http://page.example", http.StatusForbidden},
		{"127.0.0.1:9870", "null", http.StatusForbidden},
	} {
		r, w := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		r.Host = c.host
		r.Header.Set("Origin", c.origin)
		if handler.ServeHTTP(w, r); w.Code != c.want {
			t.Errorf("Host %q, Origin %q: %d, want %d", c.host, c.origin, w.Code, c.want)
		}
	}
}
