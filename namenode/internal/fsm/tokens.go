package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// By default a delegation token is valid for a day after it is issued or renewed, and for a week
	// at most. These are Hadoop's defaults.
	tokenRenewalMS = int64(24 * time.Hour / time.Millisecond)
	tokenMaxAgeMS  = 7 * tokenRenewalMS
	// maxTokenLifetimeMS is the longest lifetime that a caller may ask for.
	maxTokenLifetimeMS = 366 * tokenRenewalMS
	// maxTokensPerUser bounds the state's size, and the work of revoking a user.
	maxTokensPerUser = 1000
)

// ownerPrefix returns the start of the keys of one user's delegation tokens. It begins with the
// name's length, so that no user's prefix is the start of another's.
func ownerPrefix(owner string) kvstore.Key { return kvstore.Named(uint64(len(owner)), owner) }

func tokenKey(owner string, id uint64) kvstore.Key {
	return append(ownerPrefix(owner), kvstore.IDs(id)...)
}

func (v *View) tokensOf(owner string) []*fspb.DelegationToken {
	return v.tokensUnder(ownerPrefix(owner))
}

// tokensUnder returns the delegation tokens, expired or not, whose keys start with prefix.
func (v *View) tokensUnder(prefix kvstore.Key) (found []*fspb.DelegationToken) {
	for _, token := range delegationTokens.Scan(v.tx, prefix, nil) {
		found = append(found, token)
	}
	return found
}

func (t *txn) deleteTokens(tokens []*fspb.DelegationToken) {
	for _, token := range tokens {
		delegationTokens.Delete(t.tx, tokenKey(token.Owner, token.Id))
	}
}

// validToken returns a delegation token, or fails if the token has expired or is no longer stored.
func (v *View) validToken(owner string, id uint64, nowMS int64) (*fspb.DelegationToken, error) {
	const advice = `get a new one, as "tusk hadoop-conf" does`
	switch token := delegationTokens.Get(v.tx, tokenKey(owner, id)); {
	case token == nil:
		return nil, errcode.Unauthenticated.Errorf("the token of %s has expired or been cancelled; %s", owner, advice)
	case nowMS >= token.ExpiresMs:
		expiry := time.UnixMilli(token.ExpiresMs).UTC().Format(time.RFC3339)
		return nil, errcode.Unauthenticated.Errorf("the token of %s expired at %s; %s", owner, expiry, advice)
	default:
		return token, nil
	}
}

// issueToken stores a delegation token for the caller, and deletes the caller's expired tokens.
func (t *txn) issueToken(op *fsmpb.IssueToken) error {
	req, owner := op.GetRequest(), t.caller.GetUser()
	if req.GetRenewer() != "" {
		if err := CheckLabel("renewer's name", req.Renewer); err != nil {
			return err
		}
	}
	if req.GetLifetimeMs() < 0 || req.GetLifetimeMs() > maxTokenLifetimeMS {
		return errcode.Invalid.Errorf("a token's lifetime must be positive, and at most a year")
	}
	// Check the caller's credential again. It may have been revoked since the call arrived, and the new delegation
	// token would then escape that revocation.
	if req.GetSerial() != "" {
		if _, err := t.validCredential(owner, req.Serial); err != nil {
			return err
		}
	}
	held := t.tokensOf(owner)
	expired := slices.DeleteFunc(slices.Clone(held), func(k *fspb.DelegationToken) bool { return t.nowMS < k.ExpiresMs })
	if len(held)-len(expired) >= maxTokensPerUser {
		return errcode.Limit.Errorf("%s already has %d delegation tokens and console sessions; "+
			"cancel one, or wait for one to expire", owner, maxTokensPerUser)
	}
	t.deleteTokens(expired)
	t.result.Token = &fspb.DelegationToken{
		Id: op.Id, Owner: owner, Renewer: req.GetRenewer(), IssuedMs: t.nowMS,
		ExpiresMs: t.nowMS + cmp.Or(req.GetLifetimeMs(), tokenRenewalMS),
		MaxMs:     t.nowMS + cmp.Or(req.GetLifetimeMs(), tokenMaxAgeMS),
	}
	delegationTokens.Put(t.tx, tokenKey(owner, op.Id), t.result.Token)
	return nil
}

func (t *txn) renewToken(req *fspb.RenewTokenRequest) error {
	token, err := t.validToken(req.Owner, req.Id, t.nowMS)
	switch who := t.caller.GetUser(); {
	case err != nil:
		return err
	case token.Renewer == "":
		return errcode.Permission.Errorf("%s tries to renew a token of %s that has no renewer", who, token.Owner)
	case token.Renewer != who:
		return errcode.Permission.Errorf("%s tries to renew a token of %s whose renewer is %s",
			who, token.Owner, token.Renewer)
	}
	token.ExpiresMs = max(token.ExpiresMs, min(t.nowMS+tokenRenewalMS, token.MaxMs))
	delegationTokens.Put(t.tx, tokenKey(token.Owner, token.Id), token)
	t.result.Token = token
	return nil
}

func (t *txn) cancelToken(req *fspb.CancelTokenRequest) error {
	token, err := t.validToken(req.Owner, req.Id, t.nowMS)
	if err != nil {
		return err
	}
	if who := t.caller.GetUser(); who != token.Owner && who != token.Renewer && !t.IsSuperuser(t.caller) {
		return errcode.Permission.Errorf("%s is not authorized to cancel a token of %s", who, token.Owner)
	}
	delegationTokens.Delete(t.tx, tokenKey(token.Owner, token.Id))
	return nil
}
