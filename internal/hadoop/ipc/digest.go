package ipc

import (
	"crypto/md5"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
)

// This file is the server's side of SASL DIGEST-MD5 (RFC 2831), as Hadoop uses it for tokens: the user name is the
// token's identifier, the password is its password, and both are in base64. It authenticates, and neither signs nor
// encrypts the frames that follow.

const (
	realm = "default"
	// maxDigestResponse is the limit that RFC 2831 sets.
	maxDigestResponse = 4096
)

func digestChallenge(nonce string) []byte {
	return []byte(`realm="` + realm + `",nonce="` + nonce + `",qop="auth",charset=utf-8,algorithm=md5-sess`)
}

// A digestResponse is a client's answer to a challenge.
type digestResponse struct {
	identifier []byte
	directives map[string]string
}

// parseDigestResponse parses a comma-separated list of name=value, in which a value may be quoted.
func parseDigestResponse(payload []byte) (digestResponse, error) {
	if len(payload) > maxDigestResponse {
		return digestResponse{}, fmt.Errorf("it is longer than %d bytes", maxDigestResponse)
	}
	const blanks = " \t\r\n"
	directives := map[string]string{}
	for rest := string(payload); ; {
		if rest = strings.TrimLeft(rest, ","+blanks); rest == "" {
			break
		}
		name, after, found := strings.Cut(rest, "=")
		name = strings.ToLower(strings.Trim(name, blanks))
		if _, repeated := directives[name]; repeated || !found {
			return digestResponse{}, errors.New("a directive is repeated, or has no value")
		}
		if quoted, ok := strings.CutPrefix(strings.TrimLeft(after, blanks), `"`); !ok {
			after, rest, _ = strings.Cut(after, ",")
			directives[name] = strings.Trim(after, blanks)
		} else if directives[name], rest, ok = cutQuoted(quoted); !ok {
			return digestResponse{}, errors.New("a quotation is not closed")
		}
	}
	identifier, err := base64.StdEncoding.DecodeString(directives["username"])
	if err != nil || len(identifier) == 0 {
		return digestResponse{}, errors.New("its username is not a token's identifier in base64")
	}
	return digestResponse{identifier, directives}, nil
}

// cutQuoted returns the text up to a closing quotation mark, without its backslash escapes, and what follows.
func cutQuoted(s string) (value, rest string, ok bool) {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] == '"' {
			return b.String(), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b.WriteByte(s[i])
	}
	return "", "", false
}

// verify reports whether the client knows the token's password, and returns the proof that the server does too.
func (r digestResponse) verify(nonce string, password []byte) (proof []byte, ok bool) {
	text := base64.StdEncoding.EncodeToString(password)
	want := r.digest(realm, nonce, text, "AUTHENTICATE")
	if subtle.ConstantTimeCompare([]byte(want), []byte(r.directives["response"])) != 1 {
		return nil, false
	}
	return []byte("rspauth=" + r.digest(realm, nonce, text, "")), true
}

// digest computes RFC 2831's response-value. It uses the server's own realm, nonce, nonce count and quality of
// protection, so a response that was made for any others does not match.
func (r digestResponse) digest(realm, nonce, password, method string) string {
	hash := func(parts ...string) []byte {
		sum := md5.Sum([]byte(strings.Join(parts, ":")))
		return sum[:]
	}
	clientNonce := r.directives["cnonce"]
	a1 := hash(string(hash(r.directives["username"], realm, password)), nonce, clientNonce)
	a2 := hash(method, r.directives["digest-uri"])
	return hex.EncodeToString(hash(hex.EncodeToString(a1), nonce, "00000001", clientNonce, "auth", hex.EncodeToString(a2)))
}
