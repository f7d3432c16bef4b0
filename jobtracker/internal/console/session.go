package console

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
)

const (
	// guest is the user who has not signed in, as in Hadoop.
	guest = "dr.who"

	ticketLifetime  = 5 * time.Minute
	maxTickets      = 1000
	sessionLifetime = 12 * time.Hour
	sessionPurpose  = "console session 1"
)

// A visitor is whoever sent a request.
type visitor struct {
	// User is the name under which files are read.
	User     string
	SignedIn bool
}

// quotation matches what a message quotes, even if that was cut short.
var quotation = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?`)

// censor keeps from a guest what a failure quotes: a command line, which is
// configuration, or a record of a file that they may have no right to read.
func (v visitor) censor(failure string) string {
	if v.SignedIn {
		return failure
	}
	return quotation.ReplaceAllLiteralString(failure, `"…"`)
}

func signInTo(what string) error {
	return errcode.Unauthenticated.Errorf(`sign in to %s: run "tusk ui", and open the link that it prints`, what)
}

func (c *Console) identify(r *http.Request) visitor {
	if httpserver.HasCredential(c.cfg.Secret, r) {
		return visitor{cmp.Or(r.URL.Query().Get("user.name"), guest), true}
	}
	if cookie, err := r.Cookie(c.cookieName()); err == nil {
		if user, ok := unseal(c.cfg.Secret, cookie.Value, time.Now()); ok {
			return visitor{user, true}
		}
	}
	return visitor{User: guest}
}

// seal makes a session, which every jobtracker of the cluster can check and none
// has to remember. The credential itself never reaches a browser.
func seal(secret auth.Secret, user string, expires time.Time) string {
	claims := fmt.Appendf(nil, "%d %s", expires.Unix(), user)
	return base64.RawURLEncoding.EncodeToString(claims) + "." + base64.RawURLEncoding.EncodeToString(secret.Sign(sessionPurpose, claims))
}

func unseal(secret auth.Secret, session string, now time.Time) (user string, ok bool) {
	first, second, _ := strings.Cut(session, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(first) // what is malformed is not signed
	signature, _ := base64.RawURLEncoding.DecodeString(second)
	digits, user, _ := strings.Cut(string(claims), " ")
	expires, _ := strconv.ParseInt(digits, 10, 64)
	return user, secret.Signed(sessionPurpose, claims, signature) && now.Unix() < expires
}

// cookieName differs among clusters, since all ports of a host share its cookies.
func (c *Console) cookieName() string {
	return fmt.Sprintf("tusk-%.4x", c.cfg.Secret.Sign("console cookie", nil))
}

func (c *Console) setCookie(w http.ResponseWriter, r *http.Request, session string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: c.cookieName(), Value: session, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	})
}

// Link returns an address that signs one browser in as user, and leads it to page.
func (c *Console) Link(user, page string) (string, error) {
	target, err := url.ParseRequestURI(page)
	if err != nil || !strings.HasPrefix(page, "/") || strings.HasPrefix(page, "//") {
		return "", errcode.Invalid.Errorf("%.200q is not a page of the console, such as /cluster", page)
	}
	code, err := c.tickets.issue(cmp.Or(user, guest), target.RequestURI(), time.Now())
	return httpserver.URL(c.cfg.Secret, c.cfg.Addr, "/signin?ticket="+code), err
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	t, ok := c.tickets.redeem(r.URL.Query().Get("ticket"), time.Now())
	if !ok {
		complain(w, request{r, c.identify(r)}, errcode.Unauthenticated.Errorf(`this link has been used or has expired; "tusk ui" prints a new one`))
		return
	}
	c.setCookie(w, r, seal(c.cfg.Secret, t.user, time.Now().Add(sessionLifetime)), sessionLifetime)
	http.Redirect(w, r, t.page, http.StatusSeeOther)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	c.setCookie(w, r, "", -time.Second)
	http.Redirect(w, r, "/cluster", http.StatusSeeOther)
}

type ticket struct {
	user, page string
	expires    time.Time
}

// tickets holds the links that have yet to be opened.
type tickets struct {
	mu     sync.Mutex
	byCode map[string]ticket
}

func (ts *tickets) issue(user, page string, now time.Time) (code string, _ error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.byCode == nil {
		ts.byCode = map[string]ticket{}
	}
	maps.DeleteFunc(ts.byCode, func(_ string, t ticket) bool { return !now.Before(t.expires) })
	if len(ts.byCode) >= maxTickets {
		return "", errcode.Limit.Errorf("%d links have yet to be opened; use one, or wait %s for them to expire", maxTickets, ticketLifetime)
	}
	code = rand.Text()
	ts.byCode[code] = ticket{user, page, now.Add(ticketLifetime)}
	return code, nil
}

func (ts *tickets) redeem(code string, now time.Time) (ticket, bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byCode[code]
	delete(ts.byCode, code)
	return t, now.Before(t.expires)
}
