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

// quotation matches a double-quoted string, even if truncation has removed its closing quote.
var quotation = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?`)

// censor hides the quoted strings in a failure message from a visitor who is not signed in. A message may quote a
// command line, which is configuration, or a record from a file that the visitor may not read.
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
		if user, ok := verifySession(c.cfg.Secret, cookie.Value, time.Now()); ok {
			return visitor{user, true}
		}
	}
	return visitor{User: guest}
}

// signSession returns a session cookie's value: the user and expiry, signed with the cluster credential. Any
// jobtracker can verify the value without storing sessions, and the credential itself never reaches a browser.
func signSession(secret auth.Secret, user string, expires time.Time) string {
	claims := fmt.Appendf(nil, "%d %s", expires.Unix(), user)
	encode := base64.RawURLEncoding.EncodeToString
	return encode(claims) + "." + encode(secret.Sign(sessionPurpose, claims))
}

func verifySession(secret auth.Secret, session string, now time.Time) (user string, ok bool) {
	first, second, _ := strings.Cut(session, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(first) // malformed input fails the signature check below
	signature, _ := base64.RawURLEncoding.DecodeString(second)
	digits, user, _ := strings.Cut(string(claims), " ")
	expires, _ := strconv.ParseInt(digits, 10, 64)
	return user, secret.Signed(sessionPurpose, claims, signature) && now.Unix() < expires
}

// cookieName returns a name that is unique to this cluster, because browsers share cookies among all ports of a
// host.
func (c *Console) cookieName() string {
	return fmt.Sprintf("tusk-%.4x", c.cfg.Secret.Sign("console cookie", nil))
}

func (c *Console) setCookie(w http.ResponseWriter, r *http.Request, session string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: c.cookieName(), Value: session, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	})
}

// Link returns a single-use URL that signs a browser in as user, and then redirects it to page.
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
		const message = `this link has been used or has expired; "tusk ui" prints a new one`
		renderError(w, request{r, c.identify(r)}, errcode.Unauthenticated.Errorf(message))
		return
	}
	c.setCookie(w, r, signSession(c.cfg.Secret, t.user, time.Now().Add(sessionLifetime)), sessionLifetime)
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

// tickets holds the single-use sign-in links that have been issued and not yet opened.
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
		const format = "%d links have yet to be opened; use one, or wait %s for them to expire"
		return "", errcode.Limit.Errorf(format, maxTickets, ticketLifetime)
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
