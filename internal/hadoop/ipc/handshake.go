package ipc

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/delegation"
	"github.com/tusk/tusk/internal/net/loopback"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/hadooppb"
)

// The authentication methods that are offered over SASL.
const (
	tokenMethod  = "TOKEN"
	simpleMethod = "SIMPLE" // the client states a name
)

// handshake reads the preamble, any SASL frames and the connection context, and sets c.user.
func (c *conn) handshake(ctx context.Context) error {
	if err := c.Gate.CheckPeer(c.socket.RemoteAddr().String()); err != nil {
		return unauthorized(err)
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(c.timeout))
	var preamble [len(magic) + 3]byte
	if _, err := io.ReadFull(c.in, preamble[:]); err != nil {
		return err
	}
	switch theirs, auth := preamble[4], preamble[6]; {
	case string(preamble[:4]) != magic:
		return badFrame("this is a Hadoop IPC port, and the client speaks something else")
	case theirs != version:
		exception := compat.VersionMismatch.Errorf("the client speaks IPC version %d and the server %d; "+
			"use a client of Hadoop 2.2 or later", theirs, version)
		return protocolError{exception, hadooppb.Cause_CAUSE_IPC_VERSION}
	case auth != authNone && auth != authSasl:
		return notOffered(fmt.Sprintf("authentication protocol %d", auth))
	}
	for range 3 { // at most two SASL frames, then the connection context
		f, err := c.readFrame(ctx)
		c.budget.Release(f.cost)
		switch {
		case err != nil:
			return err
		case f.sasl != nil:
			if err := c.negotiate(f.frame); err != nil {
				return err
			}
			continue
		case f.introduction != nil:
			if err := c.identify(ctx, f.introduction.GetUser().GetName()); err != nil {
				return unauthorized(err)
			}
			return nil
		}
		break
	}
	return badFrame("the client did not introduce itself")
}

// negotiate answers a SASL frame. The Java client asks for SASL whenever it holds any token, and chooses the first
// offer that it can use. SIMPLE is offered even to a peer that needs a token, so that the peer goes on to get an error
// that says what to do.
func (c *conn) negotiate(f frame) error {
	switch chosen := f.sasl.GetSchemes(); {
	case f.sasl.GetStep() == hadooppb.Sasl_STEP_NEGOTIATE:
		c.nonce = rand.Text()
		return c.send(successHeader(f.CallHeader), &hadooppb.Sasl{
			Step: hadooppb.Sasl_STEP_NEGOTIATE.Enum(),
			Schemes: []*hadooppb.Sasl_Scheme{
				{
					Method: new(tokenMethod), Mechanism: new("DIGEST-MD5"), Protocol: new(""), ServerId: new(realm),
					Challenge: digestChallenge(c.nonce),
				},
				{Method: new(simpleMethod), Mechanism: new("")},
			},
		})
	case len(chosen) != 1:
		return notOffered("SASL")
	case chosen[0].GetMethod() == tokenMethod:
		return c.authenticate(f)
	case chosen[0].GetMethod() != simpleMethod:
		return notOffered(fmt.Sprintf("%.20q authentication", chosen[0].GetMethod()))
	}
	return nil
}

func notOffered(what string) protocolError {
	return unauthorized(compat.AccessControl.Errorf(
		"%s is not offered: Tusk has no Kerberos; set hadoop.security.authentication to simple", what))
}

// authenticate checks a client's response to the DIGEST-MD5 challenge, and sets c.token. The check needs none of the
// namenodes' replicated state, so every namenode accepts a token even during a leader election.
func (c *conn) authenticate(f frame) error {
	if c.nonce == "" {
		return badFrame("the client answered a SASL challenge before it asked for one")
	}
	response, err := parseDigestResponse(f.sasl.GetPayload())
	if err != nil {
		return badFrame("the SASL response is malformed: %v", err)
	}
	token := delegation.Token{Identifier: response.identifier}
	if c.BlockTokenPassword != nil {
		token.Password = c.BlockTokenPassword(token.Identifier)
	} else {
		token.Password = delegation.Password(c.Gate.Secret, token.Identifier)
	}
	proof, ok := response.verify(c.nonce, token.Password)
	if !ok {
		return unauthorized(compat.InvalidToken.Errorf(
			`the token was not issued by this cluster; get a new one, as "tusk hadoop-conf" does`))
	}
	c.token = &token
	return c.send(successHeader(f.CallHeader), &hadooppb.Sasl{Step: hadooppb.Sasl_STEP_SUCCESS.Enum(), Payload: proof})
}

// identify sets c.user, given the name that the client states. A token's owner takes the place of that name.
func (c *conn) identify(ctx context.Context, asserted string) (err error) {
	peer := compat.Peer{
		Addr:    c.socket.RemoteAddr().String(),
		Account: func() (loopback.Account, error) { return loopback.Identify(c.socket) },
	}
	switch {
	case c.BlockTokenPassword != nil:
		if c.token == nil && !c.Gate.MayStateNames(peer) {
			return compat.AccessControl.Errorf("this caller must present the block's token")
		}
	case c.token != nil:
		c.user, err = c.token.Verify(c.Gate.Secret)
		return compat.ForToken(err)
	default:
		c.user.Name, err = c.Gate.Identify(ctx, peer, asserted)
	}
	return err
}

// withCaller returns the context for the connection's calls, which carries the caller's identity as the handshake
// established it.
func (c *conn) withCaller(ctx context.Context) context.Context {
	switch {
	case c.token == nil:
	case c.BlockTokenPassword != nil:
		token := &fspb.BlockToken{Claims: c.token.Identifier, Signature: c.token.Password}
		ctx = context.WithValue(ctx, blockTokenKey{}, token)
	default:
		ctx = rpc.WithDelegation(compat.AsTokenHolder(ctx), c.user)
	}
	return rpc.WithUser(ctx, c.user.Name)
}

type blockTokenKey struct{}

// BlockToken returns the block token with which a method's caller was authenticated. It returns nil for a caller who
// was admitted without one.
func BlockToken(ctx context.Context) *fspb.BlockToken {
	token, _ := ctx.Value(blockTokenKey{}).(*fspb.BlockToken)
	return token
}
