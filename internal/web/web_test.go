package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/auth"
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

func TestProfilesNeedTheCredential(t *testing.T) {
	for _, c := range []struct {
		secret auth.Secret
		header string
		want   int
	}{
		{"open-sesame", "Bearer open-sesame", http.StatusOK},
		{"open-sesame", "Bearer open-barley", http.StatusUnauthorized},
		{"open-sesame", "Basic open-sesame", http.StatusUnauthorized},
		{"open-sesame", "", http.StatusUnauthorized},
		{"", "Bearer ", http.StatusUnauthorized},
	} {
		for path, content := range map[string]string{"": "Types of profiles", "goroutine?debug=1": "TestProfiles", "cmdline": "web.test"} {
			r, w := httptest.NewRequest(http.MethodGet, profileRoot+path, nil), httptest.NewRecorder()
			r.RemoteAddr = "127.0.0.1:1"
			r.Header.Set("Authorization", c.header)
			Site{Secret: c.secret}.route(w, r)
			if shown := strings.Contains(w.Body.String(), content); w.Code != c.want || shown != (c.want == http.StatusOK) {
				t.Errorf("%s with %q: %d, and shown is %t; want %d", r.URL, c.header, w.Code, shown, c.want)
			}
		}
	}
}
