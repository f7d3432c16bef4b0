package console

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
)

const (
	ticketLifetime = 5 * time.Minute
	maxTickets     = 1000
)

// Link returns a single-use URL that signs a browser in as user, and then redirects it to page.
func (c *Console) Link(user auth.User, page string) (string, error) {
	if user.Job != "" {
		return "", errcode.Permission.Errorf("a task cannot sign in to the console, as the session would outlive its job")
	}
	target, err := url.ParseRequestURI(page)
	if err != nil || !strings.HasPrefix(page, "/") || strings.HasPrefix(page, "//") {
		return "", errcode.Invalid.Errorf("%.200q is not a page of the console, such as /cluster", page)
	}
	user.Name = cmp.Or(user.Name, guest)
	code, err := c.tickets.issue(user, target.RequestURI(), time.Now())
	return httpserver.URL(c.cfg.Secret, c.cfg.Addr, "/signin?ticket="+code), err
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) error {
	t, ok := c.tickets.redeem(r.URL.Query().Get("ticket"), time.Now())
	if !ok {
		return errcode.Unauthenticated.Errorf(`this link has been used or has expired; "tusk ui" prints a new one`)
	}
	s, err := c.sessions.open(r.Context(), t.user)
	if err != nil {
		return err
	}
	c.setCookie(w, r, signCookie(c.cfg.Secret, s, c.localAccount(r)), sessionLifetime)
	http.Redirect(w, r, t.page, http.StatusSeeOther)
	return nil
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) error {
	if s := c.sessionOf(r); s != nil {
		if err := c.sessions.close(r.Context(), *s); err != nil {
			return fmt.Errorf("you are still signed in, so try again: %w", err)
		}
	}
	c.setCookie(w, r, "", -time.Second)
	http.Redirect(w, r, "/cluster", http.StatusSeeOther)
	return nil
}

// forAnyone returns a handler that needs no sign-in. It shows an error page if serve fails.
func (c *Console) forAnyone(serve func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := serve(w, r); err != nil {
			v, _ := c.identify(r) // the visitor is needed only for the page's header
			renderError(w, request{r, v}, err)
		}
	}
}

type ticket struct {
	user    auth.User
	page    string
	expires time.Time
}

// tickets holds the single-use sign-in links that have been issued and not yet opened.
type tickets struct {
	mu     sync.Mutex
	byCode map[string]ticket
}

func (ts *tickets) issue(user auth.User, page string, now time.Time) (code string, _ error) {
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
