package fsm

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func TestReplacingAFileWidensNoAccess(t *testing.T) {
	for _, tc := range []struct{ user, old, created, renamed string }{
		{"ann", "ann:supergroup:600", "ann:supergroup:600", "ann:supergroup:600"},
		{"ann", "ann:supergroup:666", "ann:supergroup:644", "ann:supergroup:644"},
		{"ann", "ann:secret:640", "ann:secret:640", "ann:supergroup:600"},
		{"ann", "ann:banned:604", "ann:banned:604", "ann:supergroup:600"},
		{"admin", "ann:secret:600", "ann:secret:600", "admin:supergroup:600"},
	} {
		f := newFixture(t)
		f.grant("/", "admin:supergroup:777")
		f.as(tc.user)
		f.make("/a /b /c /d /new")
		for _, path := range []string{"/a", "/b", "/c", "/d"} {
			f.grant(path, tc.old)
		}
		f.do(with(creation("/a"), func(r *fspb.CreateRequest) { r.Overwrite = true }))
		f.do(with(creation("/temporary"), func(r *fspb.CreateRequest) { r.TemporaryFor = "/b" }))
		f.do(creation("/c._COPYING_"))
		f.do(move("/new", "/d", replace))
		for path, want := range map[string]string{"/a": tc.created, "/temporary": tc.created, "/c._COPYING_": tc.created, "/d": tc.renamed} {
			if got := f.access(path); got != want {
				t.Errorf("%s replaced %s with %s at %s, want %s", tc.user, tc.old, got, path, want)
			}
		}
	}
}

// prechecked is the command that the leader proposes after the given check.
func prechecked(op proto.Message, done *fsmpb.Precheck) *fsmpb.Command {
	cmd := command(op)
	cmd.Precheck = done
	return cmd
}

// publishedFixture has a job's output at /wh, and another staged.
func publishedFixture(t *testing.T, level feature.Level) *fixture {
	f := newFixtureAt(t, 7, level)
	f.do(acquisition("a", 0))
	f.make("/older/x /older/part-9")
	f.write("/staged/d=1/part-0", 10)
	f.do(publish("/wh", false))
	f.do(&fsmpb.RaiseFeatureLevel{Level: uint32(feature.Level2)})
	f.make("/staged/new")
	return f
}

func TestOverwriteReplacesOnlyWhatAJobPublished(t *testing.T) {
	changes := map[string]func(*fixture){
		"/wh/raw/x":      func(f *fixture) { f.make("/wh/raw/x") },
		"/wh/d=1/part-1": func(f *fixture) { f.make("/wh/d=1/part-1") },
		"/wh/part-9":     func(f *fixture) { f.do(move("/older/part-9", "/wh", into)) },
		"/wh/older/":     func(f *fixture) { f.do(move("/older", "/wh", into)) },
		"/wh/d=1/part-0": func(f *fixture) {
			f.do(&fsmpb.Append{Request: &fspb.AppendRequest{Path: "/wh/d=1/part-0", Holder: "w"}})
		},
	}
	for _, level := range []feature.Level{feature.Level1, feature.Level2} {
		for named, change := range changes {
			f := publishedFixture(t, level)
			before, err := f.CheckOverwrite(t.Context(), f.who, "/wh")
			equal(t, err, nil)
			change(f)
			_, early := f.CheckOverwrite(t.Context(), f.who, "/wh")
			late := f.batch(prechecked(publish("/wh", true), before))[0].Err()
			for _, err := range []error{early, late} {
				if errcode.KindOf(err) != errcode.Exists || !strings.Contains(err.Error(), named) {
					t.Errorf("published at level %d, with %s: got %v", level, named, err)
				}
			}
		}

		f := publishedFixture(t, level)
		f.make("/wh/raw/x")
		f.do(removal("/wh/raw/x"))
		f.do(publish("/wh", true))
		f.do(undeletion("/wh", "/previous"))
		equal(t, f.stat("/previous/d=1/part-0").Length, 10)
	}
}

func TestAMarkerAloneMakesNoDirectoryAJobsOutput(t *testing.T) {
	f := jobFixture(t, "/staged/ /logs/monday.log /logs/_SUCCESS /late/_SUCCESS /late/part-0 /spark/part-0 /spark/_SUCCESS")
	_ = f.rejected(errcode.Exists, publish("/logs", true))
	_ = f.rejected(errcode.Exists, publish("/late", true))
	f.do(publish("/spark", true))
}

func TestOverwritingAnOutputWidensNoAccess(t *testing.T) {
	for _, tc := range []struct{ path, old, want string }{
		{"/wh", "ann:staff:700", "ann:staff:700"},
		{"/wh", "ann:staff:750", "ann:staff:750"},
		{"/wh/d=1", "admin:supergroup:750", "admin:supergroup:750"},
		{"/wh/d=1/part-0", "admin:supergroup:600", "admin:supergroup:700"},
		{"/wh/d=1/part-0", "admin:secret:640", "admin:supergroup:700"},
		{"/wh/d=1/part-0", "admin:secret:644", "admin:supergroup:755"},
	} {
		f := publishedFixture(t, feature.Level2)
		f.grant(tc.path, tc.old)
		done, err := f.CheckOverwrite(t.Context(), f.who, "/wh")
		equal(t, err, nil)
		f.ok(f.batch(prechecked(publish("/wh", true), done))[0])
		if got := f.access("/wh"); got != tc.want {
			t.Errorf("with %s at %s, the new output is %s, want %s", tc.path, tc.old, got, tc.want)
		}
	}
}

func TestARecursiveDeleteIsCheckedAsOfItsOwnMoment(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"a chmod":                      func(f *fixture) { f.grant("/bob/a/b", "ann:staff:700") },
		"a tree that moves in":         func(f *fixture) { f.do(move("/open", "/bob/a/b", into)) },
		"a file in an empty directory": func(f *fixture) { f.make("/bob/a/empty/f") },
		"a file in a sticky directory": func(f *fixture) { f.make("/bob/a/sticky/f") },
		"another tree at the path": func(f *fixture) {
			f.do(removal("/bob/a"))
			f.do(move("/open", "/bob/a", replace))
		},
	} {
		f := newFixture(t)
		f.make("/bob/a/b/f /bob/a/empty/ /bob/a/sticky/ /open/locked/f")
		for _, path := range []string{"/bob", "/bob/a", "/bob/a/b", "/open"} {
			f.grant(path, "bob:staff:755")
		}
		f.grant("/bob/a/sticky", "ann:staff:1777")
		done, err := f.CheckDelete(t.Context(), &fsmpb.Caller{User: "bob"}, "/bob/a")
		equal(t, err, nil)
		change(f)
		f.as("bob")
		if err := f.batch(prechecked(removal("/bob/a"), done))[0].Err(); errcode.KindOf(err) != errcode.Permission {
			t.Errorf("after %s: got %v", name, err)
		}
	}
}

func TestALargeTreeThatChangedIsCheckedAgainByTheLeader(t *testing.T) {
	f := newFixture(t)
	f.grant("/", "admin:supergroup:777")
	f.as("bob")
	f.make("/big/sub/f")
	var cmds []*fsmpb.Command
	for i := range maxRecheck {
		cmds = append(cmds, command(&fspb.MkdirRequest{Path: fmt.Sprint("/big/", i), Mode: 0o755}))
	}
	stale, err := f.CheckDelete(t.Context(), f.who, "/big")
	equal(t, err, nil)
	f.batch(cmds...)
	try := func(done *fsmpb.Precheck) error {
		cmd := prechecked(removal("/big"), done)
		cmd.RequestId = "one request"
		return f.batch(cmd)[0].Err()
	}
	equal(t, errcode.KindOf(try(stale)), errcode.Unavailable)
	fresh, err := f.CheckDelete(t.Context(), f.who, "/big")
	equal(t, err, nil)
	equal(t, try(fresh), nil)
}
