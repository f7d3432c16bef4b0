package fsm

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

const day = 24 * time.Hour

// asAt applies an operation as a user, at a time since the Unix epoch.
func (f *fixture) asAt(user string, now time.Duration, op protoreflect.ProtoMessage) *fsmpb.Result {
	f.t.Helper()
	defer func(was *fsmpb.Caller) { f.who = was }(f.who)
	f.who = &fsmpb.Caller{User: user}
	cmd := command(op)
	cmd.NowMs = now.Milliseconds()
	return f.batch(cmd)[0]
}

func (f *fixture) validAt(now time.Duration, u auth.User) bool {
	f.t.Helper()
	err := readView(f, func(v *View) error { return errOf(v.CheckUser(u.CheckRequest(), time.Unix(0, 0).Add(now))) })
	equal(f.t, err == nil || errors.Is(err, errcode.Unauthenticated), true)
	return err == nil
}

func issue(id uint64, req *fspb.IssueTokenRequest) *fsmpb.IssueToken {
	return &fsmpb.IssueToken{Id: id, Request: req}
}

func listed(name, serial string) *fspb.AddUserRequest {
	return &fspb.AddUserRequest{User: &fspb.User{Name: name, Serial: serial}, Replace: true}
}

func TestATokenLastsADayAndItsRenewerCanExtendItToAWeek(t *testing.T) {
	f := newFixture(t)
	ada, renew := auth.User{Name: "ada", Token: 1}, &fspb.RenewTokenRequest{Owner: "ada", Id: 1}
	f.ok(f.asAt("ada", 0, issue(1, &fspb.IssueTokenRequest{Renewer: "yarn"})))
	equal(t, f.validAt(day-time.Millisecond, ada), true)
	equal(t, f.validAt(day, ada), false)
	equal(t, f.validAt(0, auth.User{Name: "bob", Token: 1}), false)
	for _, other := range []string{"ada", "admin"} {
		equal(t, errors.Is(f.asAt(other, 0, renew).Err(), errcode.Permission), true)
	}
	for now := day / 2; now < 7*day; now += day / 2 {
		equal(t, f.ok(f.asAt("yarn", now, renew)).Token.ExpiresMs, min(now+day, 7*day).Milliseconds())
	}
	equal(t, errors.Is(f.asAt("yarn", 7*day, renew).Err(), errcode.Unauthenticated), true)

	// A renewal never shortens a token that was issued for longer.
	f.ok(f.asAt("ada", 0, issue(1, &fspb.IssueTokenRequest{Renewer: "yarn", LifetimeMs: (30 * day).Milliseconds()})))
	equal(t, f.ok(f.asAt("yarn", 0, renew)).Token.ExpiresMs, (30 * day).Milliseconds())
	for _, lifetime := range []int64{-1, maxTokenLifetimeMS + 1} {
		_ = f.rejected(errcode.Invalid, issue(2, &fspb.IssueTokenRequest{LifetimeMs: lifetime}))
	}
}

func TestATokenIsCancelledByItsOwnerItsRenewerOrASuperuser(t *testing.T) {
	f := newFixture(t)
	cancel := &fspb.CancelTokenRequest{Owner: "ada", Id: 1}
	for who, may := range map[string]bool{"ada": true, "yarn": true, "admin": true, "bob": false} {
		f.ok(f.asAt("ada", 0, issue(1, &fspb.IssueTokenRequest{Renewer: "yarn"})))
		equal(t, f.asAt(who, 0, cancel).Err() == nil, may)
		equal(t, f.validAt(0, auth.User{Name: "ada", Token: 1}), !may)
	}
}

func TestAUsersTokensAreBoundedAndExpiredOnesMakeRoom(t *testing.T) {
	f := newFixture(t)
	var cmds []*fsmpb.Command
	for id := range uint64(maxTokensPerUser) {
		cmds = append(cmds, command(issue(1+id, nil)))
	}
	f.ok(f.batch(cmds...)[maxTokensPerUser-1])
	_ = f.rejected(errcode.Limit, issue(5000, nil))
	f.ok(f.asAt("adm", 0, issue(5000, nil)))
	f.ok(f.asAt("admin", day, issue(5000, nil)))
	equal(t, len(readView(f, func(v *View) []*fspb.DelegationToken { return v.tokensOf("admin") })), 1)
}

func TestARevocationEndsAllThatTheCredentialGave(t *testing.T) {
	for _, revoke := range []protoreflect.ProtoMessage{&fspb.RevokeUserRequest{Name: "ada"}, listed("ada", "2")} {
		f := newFixture(t)
		f.do(listed("ada", "1"))
		epoch := f.do(&fsmpb.AcquireJobLease{Jobtracker: &fspb.Jobtracker{Name: "jt"}}).Epoch
		f.do(&fspb.UpdateRecordsRequest{Epoch: epoch, Put: []*fspb.Record{{Key: auth.JobTokenRecord("j")}}})
		f.ok(f.asAt("ada", 0, issue(1, &fspb.IssueTokenRequest{Serial: "1"})))
		f.ok(f.asAt("adam", 0, issue(1, nil)))
		held := []auth.User{{Name: "ada", Serial: "1"}, {Name: "ada", Token: 1}, {Name: "ada", Serial: "1", Job: "j"}}
		for _, u := range held {
			equal(t, f.validAt(0, u), true)
		}
		equal(t, f.validAt(0, auth.User{Name: "ada", Serial: "1", Job: "ended"}), false)
		equal(t, f.validAt(0, auth.User{Name: "ada"}), false)

		index := f.do(revoke).Index
		for _, u := range held {
			equal(t, f.validAt(0, u), false)
		}
		equal(t, f.validAt(0, auth.User{Name: "adam", Token: 1}), true)
		late := f.asAt("ada", 0, issue(2, &fspb.IssueTokenRequest{Serial: "1"}))
		equal(t, errors.Is(late.Err(), errcode.Unauthenticated), true)
		recent := readView(f, func(v *View) []*fspb.Revocation { return v.RevocationsAfter(index - 1) })
		equal(t, len(recent) == 1 && recent[0].User == "ada", true)
	}
}

func TestARevocationEndsTheTokensOfAUserWithoutACredential(t *testing.T) {
	f := newFixture(t)
	f.ok(f.asAt("ada", 0, issue(1, nil)))
	f.do(&fspb.RevokeUserRequest{Name: "ada"})
	equal(t, f.validAt(0, auth.User{Name: "ada", Token: 1}), false)
	_ = f.rejected(errcode.NotFound, &fspb.RevokeUserRequest{Name: "ada"})
}

func TestOldRevocationsAreForgotten(t *testing.T) {
	f := newFixture(t)
	for _, now := range []time.Duration{0, 0, time.Minute, RevocationMemory} {
		f.ok(f.asAt("admin", now, listed("ada", now.String())))
	}
	equal(t, len(readView(f, func(v *View) []*fspb.Revocation { return v.RevocationsAfter(0) })), 2)
}

func TestARevocationAtLevel1WritesNoRowThatTheOldReleaseWouldNot(t *testing.T) {
	f := newFixtureAt(t, 7, feature.Level1)
	before := f.dump()
	f.do(listed("ada", "1"))
	f.do(listed("ada", "2"))
	f.do(&fspb.RevokeUserRequest{Name: "ada"})
	equal(t, f.dump(), before)
}

func TestARestoreSuspendsCredentialsAndEndsTokens(t *testing.T) {
	f := newFixture(t)
	ada, bob := auth.User{Name: "ada", Serial: "1"}, auth.User{Name: "bob", Serial: "1"}
	f.do(listed("ada", "1"))
	f.do(listed("bob", "1"))
	f.ok(f.asAt("ada", 0, issue(1, nil)))
	equal(t, f.BeginRestoreEpoch(time.Now(), &fspb.Namenode{RaftId: "new", Name: "nn", Addr: "nn:1"}), nil)
	equal(t, f.validAt(0, ada), false)

	f.do(&fspb.ReinstateUserRequest{Name: "ada"})
	_ = f.rejected(errcode.NotFound, &fspb.ReinstateUserRequest{Name: "eve"})
	equal(t, f.validAt(0, ada), true)
	equal(t, f.validAt(0, bob), false)
	equal(t, f.validAt(0, auth.User{Name: "ada", Token: 1}), false)
}

// members parses a list of GROUP:USER.
func members(list string) (all []*fspb.Membership) {
	for pair := range strings.FieldsSeq(list) {
		group, user, _ := strings.Cut(pair, ":")
		all = append(all, &fspb.Membership{Group: group, User: user})
	}
	return all
}

func TestUnixGroupsCountOnlyUntilTheyAreImported(t *testing.T) {
	f := newFixture(t)
	superuser := func(user string, groups ...string) bool {
		return readView(f, func(v *View) bool { return v.IsSuperuser(&fsmpb.Caller{User: user, Groups: groups}) })
	}
	_ = f.rejected(errcode.Unsupported, &fspb.AddMembersRequest{Members: members("staff:ada")})
	f.do(&fsmpb.ImportGroups{Members: members("supergroup:ada :nameless")})
	equal(t, superuser("bob", supergroup), true)

	f.do(&fsmpb.ImportGroups{Done: true})
	equal(t, superuser("ada"), true)
	equal(t, superuser("bob", supergroup), false)

	_ = f.rejected(errcode.NotFound, &fspb.RemoveMembersRequest{Members: members("supergroup:ada supergroup:bob")})
	f.do(&fspb.RemoveMembersRequest{Members: members("supergroup:ada")})
	f.do(&fsmpb.ImportGroups{Members: members("supergroup:ada"), Done: true})
	equal(t, superuser("ada"), false)
	_ = f.rejected(errcode.Invalid, &fspb.AddMembersRequest{Members: members("staff:ada a\x00b:c")})
}

func TestMembershipsAreListedInPages(t *testing.T) {
	f := newFixture(t)
	f.do(&fsmpb.ImportGroups{Members: members("a:x big2:y"), Done: true})
	var big []*fspb.Membership
	for i := range MaxMemberships + 1 {
		big = append(big, members(fmt.Sprint("big:", i))...)
	}
	_ = f.rejected(errcode.Limit, &fspb.AddMembersRequest{Members: big})
	f.do(&fspb.AddMembersRequest{Members: big[1:]})
	f.do(&fspb.AddMembersRequest{Members: big[:2]})
	for group, want := range map[string]int{"": len(big) + 2, "big": len(big), "a": 1, "bi": 0} {
		got := 0
		for req, more := (&fspb.ListMembersRequest{Group: group}), true; more; {
			page := readView(f, func(v *View) *fspb.ListMembersResponse { page, _ := v.ListMembers(req); return page })
			for _, req.After = range page.Members {
				got++
			}
			more = page.More
		}
		equal(t, got, want)
	}
}
