package delegation

import (
	"encoding/base64"
	"strings"

	"github.com/tusk/tusk/internal/format/writable"
)

// A Kind tells a Hadoop client which protocol a token is for. Tusk's daemons ignore it.
type Kind string

// The kinds of token that Hadoop's file system clients look for.
const (
	IPC           Kind = "HDFS_DELEGATION_TOKEN"
	WebHDFS       Kind = "WEBHDFS delegation"
	SecureWebHDFS Kind = "SWEBHDFS delegation"
)

// appendField appends a vint length and then the bytes.
func appendField[T ~string | ~[]byte](b []byte, field T) []byte {
	return append(writable.AppendVInt(b, len(field)), field...)
}

// cutField reverses appendField.
func cutField(b []byte) (field, rest []byte, ok bool) {
	size, rest, ok := writable.CutVInt(b)
	if !ok || size < 0 || size > int64(len(rest)) {
		return nil, nil, false
	}
	return rest[:size], rest[size:], true
}

// append appends t as Hadoop's class Token writes itself: the fields identifier, password, kind and service.
func (t Token) append(b []byte, kind Kind, service string) []byte {
	return appendField(appendField(appendField(appendField(b, t.Identifier), t.Password), kind), service)
}

// URLString returns t in the form that WebHDFS uses, which includes the password. The service is the host:port at
// which a client should present t.
func (t Token) URLString(kind Kind, service string) string {
	return base64.RawURLEncoding.EncodeToString(t.append(nil, kind, service))
}

// ParseURLString reverses URLString. It does not verify the token, and its error does not quote text.
func ParseURLString(text string) (Token, error) {
	rest, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
	if err != nil {
		return Token{}, errMalformed
	}
	var fields [4][]byte
	for i := range fields {
		var ok bool
		if fields[i], rest, ok = cutField(rest); !ok {
			return Token{}, errMalformed
		}
	}
	return Token{Identifier: fields[0], Password: fields[1]}, nil
}
