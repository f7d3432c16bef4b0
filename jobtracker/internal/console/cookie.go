package console

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
)

// cookiePurpose returns what a session cookie is signed for. A browser sends a host's cookies to all of its ports,
// and so to any web server that another account runs on loopback. The signature therefore covers the local account
// that signed in, and the cookie is useless to any other. account is empty for a browser on another machine.
func cookiePurpose(account string) string { return "console session 2 " + account }

// signCookie returns the value of a session's cookie: the session, signed with the cluster credential.
func signCookie(secret auth.Secret, s session, account string) string {
	claims := fmt.Appendf(nil, "%d %d %s", s.expires, s.token, s.user)
	encode := base64.RawURLEncoding.EncodeToString
	return encode(claims) + "." + encode(secret.Sign(cookiePurpose(account), claims))
}

// verifyCookie returns the session in a cookie's value, or nil unless the value was signed for account and has not
// expired.
func verifyCookie(secret auth.Secret, value, account string, now time.Time) *session {
	first, second, _ := strings.Cut(value, ".")
	claims, _ := base64.RawURLEncoding.DecodeString(first) // malformed input fails the signature check below
	signature, _ := base64.RawURLEncoding.DecodeString(second)
	if !secret.Signed(cookiePurpose(account), claims, signature) {
		return nil
	}
	fields := strings.SplitN(string(claims), " ", 3)
	expires, _ := strconv.ParseInt(fields[0], 10, 64)
	token, _ := strconv.ParseUint(fields[1], 10, 64)
	if now.Unix() >= expires {
		return nil
	}
	return &session{user: fields[2], token: token, expires: expires}
}

// localAccount returns the name of the account on this machine that sent r, or "" if none is known to have.
func (c *Console) localAccount(r *http.Request) string {
	account, _ := httpserver.LocalAccount(c.cfg.Secret, r)
	return account.Name
}

// sessionOf returns the session in r's cookie, or nil. The session may have been ended since the cookie was signed.
func (c *Console) sessionOf(r *http.Request) *session {
	cookie, err := r.Cookie(c.cookieName())
	if err != nil {
		return nil
	}
	return verifyCookie(c.cfg.Secret, cookie.Value, c.localAccount(r), time.Now())
}

// cookieName returns a name that is unique to this cluster, because browsers share cookies among all ports of a
// host.
func (c *Console) cookieName() string {
	return fmt.Sprintf("tusk-%.4x", c.cfg.Secret.Sign("console cookie", nil))
}

func (c *Console) setCookie(w http.ResponseWriter, r *http.Request, value string, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: c.cookieName(), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	})
}
