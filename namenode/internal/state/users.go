package state

import (
	"cmp"

	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/namenode/internal/store"
	"github.com/tusk/tusk/proto/fspb"
)

func (t *txn) addUser(req *fspb.AddUserRequest) error {
	u := req.GetUser()
	if err := cmp.Or(CheckLabel("user's name", u.GetName()), CheckLabel("credential's serial", u.GetSerial())); err != nil {
		return err
	}
	if !req.Replace && users.Get(t.tx, store.Key(u.Name)) != nil {
		return fault.Exists.Errorf("%s has a credential already; --replace revokes it and issues another", u.Name)
	}
	users.Put(t.tx, store.Key(u.Name), &fspb.User{Name: u.Name, Serial: u.Serial, Jobs: u.Jobs, IssuedMs: t.nowMS})
	return nil
}

func (t *txn) revokeUser(req *fspb.RevokeUserRequest) error {
	if err := CheckLabel("user's name", req.Name); err != nil {
		return err
	}
	if users.Get(t.tx, store.Key(req.Name)) == nil {
		return fault.NotFound.Errorf(`%s has no credential; "tusk user list" shows who has`, req.Name)
	}
	users.Delete(t.tx, store.Key(req.Name))
	return nil
}

// CheckUser returns the user who holds a credential, unless it has been revoked.
func (v *View) CheckUser(name, serial string) (*fspb.User, error) {
	if u := users.Get(v.tx, store.Key(name)); u != nil && u.Serial == serial {
		return u, nil
	}
	return nil, fault.Unauthenticated.Errorf("the credential of %s has been revoked; ask the cluster's operator for a new one", name)
}

// ListUsers returns a page of users.
func (v *View) ListUsers(after string) *fspb.ListUsersResponse {
	var resp fspb.ListUsersResponse
	for _, u := range users.Scan(v.tx, nil, store.After(after)) {
		if resp.More = len(resp.Users) == pageSize; resp.More {
			break
		}
		resp.Users = append(resp.Users, u)
	}
	return &resp
}
