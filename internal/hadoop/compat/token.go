package compat

import (
	"context"
	"errors"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
)

// CheckToken asks the namenodes whether the token of u, whose password has been verified, is valid now. It also fails
// if the host:port address peer may not use the token. While no namenode leads, the error translates to Standby and
// not to InvalidToken, so that clients try again.
func (g Gate) CheckToken(ctx context.Context, peer string, u auth.User) error {
	at, err := g.locate(peer)
	if err != nil {
		return err
	}
	checked, err := g.Users.CheckUser(ctx, u.CheckRequest())
	if checked.GetSuperuser() && !at.local && !at.inTokenNetworks && !g.Superuser {
		return superuserRefused(u.Name)
	}
	return ForToken(err)
}

// ForToken adjusts the error of a call about a token: if the token is not valid, HDFS throws InvalidToken.
func ForToken(err error) error {
	if errors.Is(err, errcode.Unauthenticated) {
		return InvalidToken.Errorf("%v", err)
	}
	return err
}

type tokenHolderKey struct{}

// AsTokenHolder marks the context of a call whose caller was authenticated by a token.
func AsTokenHolder(ctx context.Context) context.Context {
	return context.WithValue(ctx, tokenHolderKey{}, true)
}

// IsTokenHolder reports whether AsTokenHolder has marked ctx.
func IsTokenHolder(ctx context.Context) bool { return ctx.Value(tokenHolderKey{}) != nil }
