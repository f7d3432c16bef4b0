package fsm

import (
	"cmp"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// RevocationMemory is how long the revocation of a user's credential is remembered. Block tokens must expire sooner
// than this, or one that a revoked user holds would become valid again.
const RevocationMemory = auth.ExtendedTokenLifetime + time.Hour

func (t *txn) addUser(req *fspb.AddUserRequest) error {
	u := req.GetUser()
	err := cmp.Or(CheckLabel("user's name", u.GetName()), CheckLabel("credential's serial", u.GetSerial()))
	if err != nil {
		return err
	}
	if users.Get(t.tx, kvstore.Key(u.Name)) != nil {
		if !req.Replace {
			return errcode.Exists.Errorf("%s has a credential already; --replace revokes it and issues another", u.Name)
		}
		t.recordRevocation(u.Name)
	}
	users.Put(t.tx, kvstore.Key(u.Name), &fspb.User{Name: u.Name, Serial: u.Serial, Jobs: u.Jobs, IssuedMs: t.nowMS})
	return nil
}

// findUser returns the user of the given name, or fails if that user has no credential.
func (v *View) findUser(name string) (*fspb.User, error) {
	if err := CheckLabel("user's name", name); err != nil {
		return nil, err
	}
	if u := users.Get(v.tx, kvstore.Key(name)); u != nil {
		return u, nil
	}
	return nil, errcode.NotFound.Errorf(`%s has no credential; "tusk user list" shows who has`, name)
}

// revokeUser ends a user's credential and tokens. A user may have tokens and no credential, since the
// cluster credential and an account on a node can get tokens too.
func (t *txn) revokeUser(req *fspb.RevokeUserRequest) error {
	if _, err := t.findUser(req.Name); err != nil && len(t.tokensOf(req.Name)) == 0 {
		return err
	}
	users.Delete(t.tx, kvstore.Key(req.Name))
	t.recordRevocation(req.Name)
	return nil
}

// recordRevocation ends what a user may have got with a revoked credential: it cancels the user's
// delegation tokens, and lists the revocation for the datanodes, which check block tokens. It also
// forgets one page of the revocations that are older than RevocationMemory.
func (t *txn) recordRevocation(user string) {
	if !t.atLevel(feature.Level2) {
		return
	}
	t.deleteTokens(t.tokensOf(user))
	var old []uint64
	for _, r := range revocations.Scan(t.tx, nil, nil) {
		if len(old) == pageSize || t.nowMS-r.RevokedMs < RevocationMemory.Milliseconds() {
			break
		}
		old = append(old, r.Index)
	}
	for _, index := range old {
		revocations.Delete(t.tx, kvstore.IDs(index))
	}
	revocations.Put(t.tx, kvstore.IDs(t.index), &fspb.Revocation{User: user, Index: t.index, RevokedMs: t.nowMS})
}

// RevocationsAfter returns one page of the remembered revocations whose log index is above index,
// oldest first.
func (v *View) RevocationsAfter(index uint64) (page []*fspb.Revocation) {
	for _, r := range revocations.Scan(v.tx, nil, kvstore.IDs(index+1)) {
		if page = append(page, r); len(page) == pageSize {
			break
		}
	}
	return page
}

// suspendCredentials suspends every user's credential, and cancels every delegation token.
func (t *txn) suspendCredentials() {
	var listed []*fspb.User
	for _, u := range users.Scan(t.tx, nil, nil) {
		listed = append(listed, u)
	}
	for _, u := range listed {
		u.Suspended = true
		users.Put(t.tx, kvstore.Key(u.Name), u)
	}
	t.deleteTokens(t.tokensUnder(nil))
}

func (t *txn) reinstateUser(req *fspb.ReinstateUserRequest) error {
	u, err := t.findUser(req.Name)
	if err != nil {
		return err
	}
	u.Suspended = false
	users.Put(t.tx, kvstore.Key(u.Name), u)
	return nil
}

// CheckUser fails if the user's credential, job token or delegation token that req describes is not
// valid at the time now. If req has a credential's serial, CheckUser returns that credential's user.
func (v *View) CheckUser(req *fspb.CheckUserRequest, now time.Time) (*fspb.User, error) {
	switch {
	case req.Token != 0:
		_, err := v.validToken(req.Name, req.Token, now.UnixMilli())
		return nil, err
	case req.Job == "":
	case jobRecords.Get(v.tx, kvstore.Key(auth.JobTokenRecord(req.Job))) == nil:
		return nil, errcode.Unauthenticated.Errorf("%s has ended, and its token with it", req.Job)
	case req.Serial == "":
		return nil, nil // the job's user has no credential that could be revoked
	}
	return v.validCredential(req.Name, req.Serial)
}

// validCredential returns the user whose credential has the given name and serial. It fails if that
// credential has been revoked, replaced or suspended.
func (v *View) validCredential(name, serial string) (*fspb.User, error) {
	switch u := users.Get(v.tx, kvstore.Key(name)); {
	case u == nil || u.Serial != serial:
		return nil, errcode.Unauthenticated.Errorf("the credential of %s has been revoked; "+
			"ask the cluster's operator for a new one", name)
	case u.Suspended:
		return nil, errcode.Unauthenticated.Errorf("the credential of %s is suspended, because the cluster was restored; "+
			`ask its operator to run "tusk user reinstate %[1]s"`, name)
	default:
		return u, nil
	}
}

// ListUsers returns a page of users.
func (v *View) ListUsers(after string) *fspb.ListUsersResponse {
	var resp fspb.ListUsersResponse
	for _, u := range users.Scan(v.tx, nil, kvstore.After(after)) {
		if resp.More = len(resp.Users) == pageSize; resp.More {
			break
		}
		resp.Users = append(resp.Users, u)
	}
	return &resp
}

// KnownUsers returns the names of the superuser and of every user who has a credential.
func (v *View) KnownUsers() []string {
	names := []string{v.meta().Superuser}
	for _, u := range users.Scan(v.tx, nil, nil) {
		names = append(names, u.Name)
	}
	return names
}
