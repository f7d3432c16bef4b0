package fsm

import (
	"errors"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func guardedFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.make("/tmp/ann /tmp/bob /vault/f /team/f /home/bob/locked/deep/f /home/bob/unreadable")
	for _, a := range []struct {
		path, owner string
		mode        uint32
	}{
		{"/tmp", "admin", 0o1777}, {"/tmp/ann", "ann", 0o644}, {"/tmp/bob", "bob", 0o644}, {"/vault", "ann", 0o700},
		{"/team", "ann", 0o770}, {"/home", "bob", 0o755}, {"/home/bob", "bob", 0o755}, {"/home/bob/locked", "bob", 0o755},
		{"/home/bob/unreadable", "bob", 0o066},
	} {
		f.do(&fspb.SetAttributesRequest{Path: a.path, Owner: &a.owner, Mode: &a.mode})
	}
	f.do(&fspb.SetAttributesRequest{Path: "/team", Group: new("staff")})
	f.who = &fsmpb.Caller{User: "bob", Groups: []string{"staff"}}
	return f
}

func TestDenials(t *testing.T) {
	f := guardedFixture(t)
	const denied = "Permission denied: user=bob, "
	for _, tc := range []struct {
		op   proto.Message
		want string
	}{
		{creation("/f"), denied + `access=WRITE, inode="/":admin:supergroup:drwxr-xr-x`},
		{move("/tmp/bob", "/f", strict), denied + `access=WRITE, inode="/":admin:supergroup:drwxr-xr-x`},
		{&fspb.DeleteRequest{Path: "/vault/missing"}, denied + `access=EXECUTE, inode="/vault":ann:supergroup:drwx------`},
		{&fspb.TruncateRequest{Path: "/tmp/ann"}, denied + `access=WRITE, inode="/tmp/ann":ann:supergroup:-rw-r--r--`},
		{&fspb.RecoverLeaseRequest{Path: "/tmp/ann"}, denied + `access=WRITE, inode="/tmp/ann":ann:supergroup:-rw-r--r--`},
		{&fspb.SetAttributesRequest{Path: "/tmp/ann", ModifiedMs: new(int64(1))}, denied + `access=WRITE, inode="/tmp/ann":ann:supergroup:-rw-r--r--`},
		{with(creation("/team/f"), func(r *fspb.CreateRequest) { r.Overwrite = true }), denied + `access=WRITE, inode="/team/f":admin:supergroup:-rw-r--r--`},
		{&fspb.DeleteRequest{Path: "/home/bob/locked/deep", Recursive: true}, denied + `access=ALL, inode="/home/bob/locked/deep":admin:supergroup:drwxr-xr-x`},
		{move("/tmp/bob", "/tmp/ann", replace), `Permission denied by sticky bit: user=bob, path="/tmp/ann":ann:supergroup:-rw-r--r--, parent="/tmp":admin:supergroup:drwxrwxrwt`},
		{&fspb.SetAttributesRequest{Path: "/team", Mode: new(uint32(0o777))}, "Permission denied. user=bob is not the owner of inode=/team"},
		{&fspb.SetAttributesRequest{Path: "/tmp/bob", Owner: new("ann")}, "User bob is not a super user (non-super user cannot change owner)."},
		{&fspb.SetAttributesRequest{Path: "/tmp/bob", Group: new("wheel")}, "User bob does not belong to wheel"},
	} {
		equal(t, f.rejected(errcode.Permission, tc.op).Error(), tc.want)
	}

	f.who.User = "ann"
	inVault := f.stat("/vault/f").Id
	f.who.User = "bob"
	_, summarizing := f.Summarize(t.Context(), f.who, "/")
	reads := readView(f, func(v *View) []error {
		_, listing := v.List(f.who, &fspb.ListRequest{Path: "/vault"})
		_, byID := v.Locate(f.who, &fspb.LocateRequest{FileId: inVault})
		_, asOwner := v.Locate(f.who, &fspb.LocateRequest{Path: "/home/bob/unreadable"})
		return []error{listing, byID, asOwner, v.CheckAccess(f.who, &fspb.CheckAccessRequest{Path: "/tmp/ann", Access: 6})}
	})
	for i, err := range append(reads, summarizing, errOf(f.CheckDelete(t.Context(), f.who, "/home/bob"))) {
		if !errors.Is(err, errcode.Permission) {
			t.Errorf("read %d: got %v", i, err)
		}
	}
}

func TestGrants(t *testing.T) {
	f := guardedFixture(t)
	f.make("/team/sub/new")
	s := f.stat("/team/sub/new")
	equal(t, s.Owner+":"+s.Group, "bob:staff")
	equal(t, errOf(f.CheckDelete(t.Context(), f.who, "/team")), nil)
	f.do(&fspb.DeleteRequest{Path: "/team/f"})
	f.do(&fspb.SetAttributesRequest{Path: "/tmp/bob", Group: new("staff"), Mode: new(uint32(0)), Replication: new(int32(1))})
	f.do(&fspb.DeleteRequest{Path: "/tmp/bob"})
	f.who.Groups = []string{supergroup}
	f.do(move("/tmp/ann", "/vault/f", replace))
}
