package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
	"github.com/tusk/tusk/proto/fspb"
)

// MaxMemberships is the most group memberships (pairs of group and user) that one command may add or remove.
const MaxMemberships = 1000

var errGroupsNotImported = errcode.Unsupported.Errorf("the cluster still uses the Unix groups of its leading " +
	"namenode; upgrade and start every namenode, and the cluster then imports those groups and manages its own")

// membershipKey returns the key of a membership. A zero byte ends the group's name, so that keys
// sort by group; checkMembership keeps zero bytes out of both names.
func membershipKey(group, user string) kvstore.Key { return kvstore.Key(group + "\x00" + user) }

// GroupsImported reports whether the leader's Unix groups have been imported into the replicated state. Until then,
// each command and each read must carry the caller's Unix groups for permission checks.
func (m *Machine) GroupsImported() bool { return m.meta.Load().GroupsImported }

// isMember reports whether the caller belongs to a group.
func (v *View) isMember(who *fsmpb.Caller, group string) bool {
	if !v.meta().GroupsImported {
		return slices.Contains(who.GetGroups(), group)
	}
	return memberships.Get(v.tx, membershipKey(group, who.GetUser())) != nil
}

func checkMembership(m *fspb.Membership) error {
	if strings.ContainsRune(m.GetGroup()+m.GetUser(), 0) {
		return errcode.Invalid.Errorf("the name of a group or user cannot hold a zero byte")
	}
	return cmp.Or(CheckLabel("group's name", m.GetGroup()), CheckLabel("user's name", m.GetUser()))
}

// checkGroupChange fails unless the given memberships can be added or removed.
func (v *View) checkGroupChange(members []*fspb.Membership) error {
	if !v.meta().GroupsImported {
		return errGroupsNotImported
	}
	if len(members) > MaxMemberships {
		return errcode.Limit.Errorf("the call changes %d memberships, and the limit is %d", len(members), MaxMemberships)
	}
	for _, m := range members {
		if err := checkMembership(m); err != nil {
			return err
		}
	}
	return nil
}

func (t *txn) addMembers(req *fspb.AddMembersRequest) error {
	if err := t.checkGroupChange(req.Members); err != nil {
		return err
	}
	for _, m := range req.Members {
		memberships.Put(t.tx, membershipKey(m.Group, m.User), m)
	}
	return nil
}

func (t *txn) removeMembers(req *fspb.RemoveMembersRequest) error {
	if err := t.checkGroupChange(req.Members); err != nil {
		return err
	}
	for _, m := range req.Members {
		if memberships.Get(t.tx, membershipKey(m.Group, m.User)) == nil {
			return errcode.NotFound.Errorf(`%s is not in the group %s; "tusk group list" shows who is`, m.User, m.Group)
		}
	}
	for _, m := range req.Members {
		memberships.Delete(t.tx, membershipKey(m.Group, m.User))
	}
	return nil
}

// importGroups stores one page of the leader's Unix groups, skipping names that no file could have
// as its owner or group. It does nothing once an import has finished, so that a repeated import
// cannot bring back a membership that an operator has removed.
func (t *txn) importGroups(op *fsmpb.ImportGroups) error {
	if t.meta().GroupsImported {
		return nil
	}
	for _, m := range op.Members {
		if checkMembership(m) == nil {
			memberships.Put(t.tx, membershipKey(m.Group, m.User), m)
		}
	}
	t.meta().GroupsImported = op.Done
	return nil
}

// ListMembers returns one page of group memberships: which user belongs to which group.
func (v *View) ListMembers(req *fspb.ListMembersRequest) (*fspb.ListMembersResponse, error) {
	if !v.meta().GroupsImported {
		return nil, errGroupsNotImported
	}
	after := membershipKey(req.Group, "")
	if req.After != nil {
		after = membershipKey(req.After.Group, req.After.User)
	}
	var resp fspb.ListMembersResponse
	for _, m := range memberships.Scan(v.tx, nil, kvstore.After(string(after))) {
		if req.Group != "" && m.Group != req.Group {
			break
		}
		if resp.More = len(resp.Members) == pageSize; resp.More {
			break
		}
		resp.Members = append(resp.Members, m)
	}
	return &resp, nil
}
