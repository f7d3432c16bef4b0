package console

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/jobtracker/internal/jobmanager"
)

func TestBeyondLoopbackEveryPageNeedsTheCredential(t *testing.T) {
	c := New(Config{Secret: "secret", Manager: func() (*jobmanager.Manager, error) { return nil, nil }})
	status := func(peer, address, token string) int {
		r, w := httptest.NewRequest(http.MethodGet, address, nil), httptest.NewRecorder()
		r.RemoteAddr = peer
		r.Header.Set("Authorization", "Bearer "+token)
		c.ServeHTTP(w, r)
		return w.Code
	}
	for _, from := range []struct{ peer, host string }{
		{"192.0.2.1:1", "127.0.0.1"},
		{"[2001:db8::1]:1", "localhost"},
		{"127.0.0.1:1", "proxy.example"},
	} {
		for _, page := range []string{"/cluster", "/cluster?format=json", "/jobhistory", "/jobs/job_1_1", "/logs/x", "/files/", "/files/a?download", "/static/../cluster"} {
			if got := status(from.peer, "http://"+from.host+page, "guess"); got != http.StatusUnauthorized {
				t.Errorf("%s from %v: status %d", page, from, got)
			}
		}
		if got := status(from.peer, "http://"+from.host+"/nothing", "secret"); got != http.StatusNotFound {
			t.Errorf("with the credential, from %v: status %d", from, got)
		}
	}
	if got := status("[::1]:1", "http://[::1]:8088/nothing", ""); got != http.StatusUnauthorized {
		t.Errorf("from a loopback socket that the kernel does not know: status %d", got)
	}
}

func TestCookiesExpireAndCannotBeForgedOrMoved(t *testing.T) {
	now := time.Unix(1e9, 0)
	s := session{"a b", 7, now.Unix() + 1}
	cookie := signCookie("secret", s, "ada")
	if got := verifyCookie("secret", cookie, "ada", now); got == nil || *got != s {
		t.Errorf("got %v", got)
	}
	_, signature, _ := strings.Cut(cookie, ".")
	claims, _, _ := strings.Cut(signCookie("secret", session{"root", 7, s.expires}, "ada"), ".")
	for name, bad := range map[string]string{
		"expired":               signCookie("secret", session{"a b", 7, now.Unix()}, "ada"),
		"another cluster":       signCookie("other", s, "ada"),
		"another local account": signCookie("secret", s, "grace"),
		"another machine":       signCookie("secret", s, ""),
		"another user":          claims + "." + signature,
		"unsigned":              claims,
		"empty":                 "",
	} {
		if verifyCookie("secret", bad, "ada", now) != nil {
			t.Errorf("%s: it was accepted", name)
		}
	}
}

func TestOnlyAConfirmedSessionOutlastsTheNamenodes(t *testing.T) {
	ss, s := newSessions(nil), session{"ada", 7, time.Now().Add(time.Hour).Unix()}
	silence, ended := errcode.Unavailable.Errorf("silence"), errcode.Unauthenticated.Errorf("ended")
	for i, step := range []struct{ answer, want error }{
		{silence, errcode.Unavailable}, {nil, nil}, {silence, nil}, {ended, errcode.Unauthenticated}, {silence, errcode.Unavailable},
	} {
		if err := ss.record(s, step.answer); !errors.Is(err, step.want) {
			t.Errorf("step %d: got %v, want %v", i, err, step.want)
		}
	}
}

func TestTicketsExpireAndAreBounded(t *testing.T) {
	var ts tickets
	var code string
	now := time.Unix(1e9, 0)
	for range maxTickets {
		code, _ = ts.issue(auth.User{Name: "alice"}, "/", now)
	}
	if _, err := ts.issue(auth.User{Name: "alice"}, "/", now); !errors.Is(err, errcode.Limit) {
		t.Errorf("one too many: %v", err)
	}
	later := now.Add(ticketLifetime)
	if _, ok := ts.redeem(code, later); ok {
		t.Error("an old ticket was accepted")
	}
	if _, err := ts.issue(auth.User{Name: "alice"}, "/", later); err != nil || len(ts.byCode) != 1 {
		t.Errorf("%d tickets are kept: %v", len(ts.byCode), err)
	}
}

func TestALinkLeadsOnlyToTheConsole(t *testing.T) {
	for _, page := range []string{"", "cluster", "//example.com", "http://example.com/"} {
		if link, err := New(Config{}).Link(auth.User{Name: "alice"}, page); !errors.Is(err, errcode.Invalid) {
			t.Errorf("%q: got %s, %v", page, link, err)
		}
	}
}
