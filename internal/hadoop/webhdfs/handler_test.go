package webhdfs

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
)

// openGate lists loopback, because these tests run no httpserver.Site, which is what identifies accounts.
var openGate = compat.Gate{Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Superuser: true}

func testHandler() *Handler {
	leaderless := func(context.Context, *Response, *Request) error { return errcode.Unavailable }
	return &Handler{Gate: openGate, Log: slog.New(slog.DiscardHandler), stall: 200 * time.Millisecond, Ops: map[string]Op{
		"OPEN":   {Method: http.MethodGet, Serve: func(_ context.Context, resp *Response, req *Request) error { return resp.Redirect(req, "node:1") }},
		"LOOK":   {Method: http.MethodGet, Serve: leaderless},
		"CHANGE": {Method: http.MethodPut, Serve: leaderless},
		"UPLOAD": {Method: http.MethodPut, Serve: leaderless, Redirects: true},
		"SWALLOW": {Method: http.MethodPut, Serve: func(_ context.Context, _ *Response, req *Request) error {
			_, err := io.Copy(io.Discard, req.body)
			return err
		}},
		"HALF": {Method: http.MethodGet, Serve: func(_ context.Context, resp *Response, _ *Request) error {
			_, _ = resp.Write(make([]byte, 1<<16))
			return errcode.Corrupt
		}},
	}}
}

func TestRequestsAreReadAsHDFSReadsThem(t *testing.T) {
	for _, c := range []struct {
		method, target, peer, site string
		status                     int
		words                      string
	}{
		{"GET", "/a%20b+9%25/?Op=open&NoRedirect=True&extra=1", "", "", 200, `http://node:1/webhdfs/v1/a%20b+9%25?data=true\u0026extra=1\u0026op=OPEN`},
		{"GET", "?op=OPEN", "", "none", 307, ""},
		{"GET", "/?op=OPEN", "", "cross-site", 403, "another site"},
		{"GET", "/?op=OPEN", "", "same-site", 403, "another site"},
		{"GET", "/?op=OPEN", "192.0.2.1:1", "", 403, "closed to 192.0.2.1"},
		{"GET", "/?op=CHANGE", "", "", 400, "use PUT"},
		{"GET", "/?op=SETACL", "", "", 400, `"exception":"IllegalArgumentException"`},
		{"GET", "/?op=OPEN&offset=-1", "", "", 400, "offset"},
		{"GET", "/?op=OPEN&overwrite=yes", "", "", 400, "true or false"},
		{"GET", "/?op=OPEN&permission=2000", "", "", 400, "permission"},
		{"GET", "/?op=OPEN&replication=4294967299", "", "", 400, "replication"},
		{"GET", "/?op=OPEN&x=%zz", "", "", 400, "malformed"},
		{"GET", "/?op=LOOK", "", "", 403, "StandbyException"},
		{"PUT", "/?op=CHANGE", "", "", 403, "may or may not"},
		{"PUT", "/?op=UPLOAD", "", "", 403, "StandbyException"},
		{"PUT", "/?op=UPLOAD&data=true", "", "", 403, "may or may not"},
	} {
		r, w := httptest.NewRequest(c.method, Prefix+c.target+"&user.name=ann", nil), httptest.NewRecorder()
		if r.RemoteAddr = c.peer; c.peer == "" {
			r.RemoteAddr = "127.0.0.1:1"
		}
		r.Header.Set("Sec-Fetch-Site", c.site)
		if testHandler().ServeHTTP(w, r); w.Code != c.status || !strings.Contains(w.Body.String(), c.words) {
			t.Errorf("%+v: %d %s", c, w.Code, w.Body)
		}
	}
}

func TestAStalledUploadIsCutOff(t *testing.T) {
	server := httptest.NewServer(testHandler())
	defer server.Close()
	for _, op := range []string{"SWALLOW", "CHANGE"} {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(30 * time.Second))
		_, _ = io.WriteString(conn, "PUT "+Prefix+"/a?user.name=ann&op="+op+" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf")
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%s: the connection is still open", op)
		}
	}
}

func TestAPartCannotPassForTheWhole(t *testing.T) {
	server := httptest.NewServer(testHandler())
	defer server.Close()
	resp, err := server.Client().Get(server.URL + Prefix + "/a?user.name=ann&op=HALF")
	if err == nil {
		defer resp.Body.Close()
		_, err = io.ReadAll(resp.Body)
	}
	if err == nil {
		t.Error("a response that failed midway ended cleanly")
	}
}
