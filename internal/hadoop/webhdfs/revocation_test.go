package webhdfs

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

const secret = auth.Secret("open-sesame")

func tokenFrom(issuer auth.Secret) string {
	return delegation.ForJob(issuer, auth.User{Name: "ann", Job: "job_1"}).URLString(delegation.WebHDFS, "")
}

// users answers the nth check of a token with its nth error, and repeats the last.
type users struct {
	fspb.UserServiceClient
	answers []error
	checks  atomic.Int32
}

func (u *users) CheckUser(context.Context, *fspb.CheckUserRequest, ...grpc.CallOption) (*fspb.CheckUserResponse, error) {
	return nil, u.answers[min(int(u.checks.Add(1)), len(u.answers))-1]
}

func TestATokenSaysWhoCalls(t *testing.T) {
	token := tokenFrom(secret)
	for _, c := range []struct {
		query  string
		answer error
		words  string
	}{
		{"op=WHO&user.name=root&doas=root&delegation=" + token, nil, `{"User":"ann"}`},
		{"op=OPEN&noredirect=true&Delegation=" + token, nil, "delegation=" + token},
		{"op=WHO&user.name=ann", nil, "needs a delegation token"},
		{"op=WHO&delegation=" + tokenFrom("open-barley"), nil, "not issued by this cluster"},
		{"op=WHO&delegation=" + token[:20], nil, "the token is malformed"},
		{"op=WHO&delegation=" + token, errcode.Unauthenticated, `"exception":"InvalidToken"`},
		{"op=WHO&delegation=" + token, errcode.Unavailable, `"exception":"StandbyException"`},
	} {
		h := testHandler()
		h.Gate = compat.Gate{Secret: secret, Users: &users{answers: []error{c.answer}}}
		h.Ops["WHO"] = Op{Method: http.MethodGet, Serve: func(_ context.Context, resp *Response, req *Request) error {
			return Reply(resp, "User", req.User)
		}}
		r, w := httptest.NewRequest(http.MethodGet, Prefix+"/?"+c.query, nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:1"
		if h.ServeHTTP(w, r); !strings.Contains(w.Body.String(), c.words) {
			t.Errorf("%s: got %s, want %q", c.query, w.Body, c.words)
		}
	}
}

func TestARevocationEndsATransfer(t *testing.T) {
	download := func(resp *Response, _ *Request) (err error) {
		for err == nil {
			_, err = resp.Write(make([]byte, 1<<16))
		}
		return err
	}
	upload := func(_ *Response, req *Request) error {
		_, err := io.Copy(io.Discard, req.body)
		return err
	}
	for name, c := range map[string]struct {
		serve  func(*Response, *Request) error
		client func(net.Conn)
	}{
		"a download":         {download, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }},
		"a stalled download": {download, func(net.Conn) {}},
		"a stalled upload":   {upload, func(net.Conn) {}},
	} {
		t.Run(name, func(t *testing.T) {
			// The first check admits the request, and the second finds no leader, which must end nothing.
			namenode := &users{answers: []error{nil, errcode.Unavailable, errcode.Unauthenticated}}
			var log strings.Builder
			checksAtEnd := make(chan int32, 1)
			server := httptest.NewServer(&Handler{
				Gate: compat.Gate{Secret: secret, Users: namenode}, Log: slog.New(slog.NewTextHandler(&log, nil)),
				stall: time.Hour, recheck: 10 * time.Millisecond,
				Ops: map[string]Op{"MOVE": {Method: http.MethodPut, Serve: func(_ context.Context, resp *Response, req *Request) error {
					defer func() { checksAtEnd <- namenode.checks.Load() }()
					return c.serve(resp, req)
				}}},
			})
			conn, err := net.Dial("tcp", server.Listener.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			token, length := tokenFrom(secret), map[bool]string{true: "9", false: "0"}[strings.HasSuffix(name, "upload")]
			_, _ = io.WriteString(conn, "PUT "+Prefix+"/a?op=MOVE&delegation="+token+" HTTP/1.1\r\n"+
				"Host: localhost\r\nContent-Length: "+length+"\r\n\r\n")
			_ = conn.SetDeadline(time.Now().Add(time.Minute))
			c.client(conn)
			select {
			case checks := <-checksAtEnd:
				if checks < 3 {
					t.Errorf("the transfer ended after %d checks, before the revocation", checks)
				}
			case <-time.After(30 * time.Second):
				t.Error("the transfer goes on")
			}
			_ = conn.Close()
			if server.Close(); strings.Contains(log.String(), token) {
				t.Errorf("the token is in the log: %s", &log)
			}
		})
	}
}
