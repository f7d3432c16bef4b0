package fsm

import (
	"cmp"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

func (t *txn) addUser(req *fspb.AddUserRequest) error {
	u := req.GetUser()
	err := cmp.Or(CheckLabel("user's name", u.GetName()), CheckLabel("credential's serial", u.GetSerial()))
	if err != nil {
		return err
	}
	if !req.Replace && users.Get(t.tx, kvstore.Key(u.Name)) != nil {
		return errcode.Exists.Errorf("%s has a credential already; --replace revokes it and issues another", u.Name)
	}
	users.Put(t.tx, kvstore.Key(u.Name), &fspb.User{Name: u.Name, Serial: u.Serial, Jobs: u.Jobs, IssuedMs: t.nowMS})
	return nil
}

func (t *txn) revokeUser(req *fspb.RevokeUserRequest) error {
	if err := CheckLabel("user's name", req.Name); err != nil {
		return err
	}
	if users.Get(t.tx, kvstore.Key(req.Name)) == nil {
		return errcode.NotFound.Errorf(`%s has no credential; "tusk user list" shows who has`, req.Name)
	}
	users.Delete(t.tx, kvstore.Key(req.Name))
	return nil
}

// CheckUser returns the user whose credential has the given name and serial. It fails if that
// credential has been revoked or replaced.
func (v *View) CheckUser(name, serial string) (*fspb.User, error) {
	if u := users.Get(v.tx, kvstore.Key(name)); u != nil && u.Serial == serial {
		return u, nil
	}
	return nil, errcode.Unauthenticated.Errorf("the credential of %s has been revoked; "+
		"ask the cluster's operator for a new one", name)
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
