package httpserver

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/net/auth"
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
		for path, content := range map[string]string{"": "Types of profiles", "goroutine?debug=1": "TestProfiles", "cmdline": "httpserver.test"} {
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

func TestAPeerThatStallsIsCutOff(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{}, 1)
	site := Site{Secret: "secret", stall: 100 * time.Millisecond, Pages: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		for err == nil {
			_, err = w.Write(make([]byte, 1<<20))
		}
		ended <- struct{}{}
	})}
	var serving sync.WaitGroup
	serving.Go(func() { _ = site.Serve(t.Context(), l) })
	t.Cleanup(serving.Wait)

	for peer, header := range map[string]string{"reader": "Accept: */*", "sender": "Content-Length: 1"} {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n"+header+"\r\n\r\n"); err != nil {
			t.Fatal(err)
		}
		select {
		case <-ended:
		case <-time.After(30 * time.Second):
			t.Fatalf("a stalled %s is still being served", peer)
		}
	}
}
