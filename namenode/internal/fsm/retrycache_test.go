package fsm

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/kvstore"
)

func TestRetryCache(t *testing.T) {
	f := newFixture(t)
	at := func(nowMS int64, id string, op proto.Message) *fsmpb.Result {
		cmd := command(op)
		cmd.NowMs, cmd.RequestId = nowMS, id
		return f.batch(cmd)[0]
	}
	first := f.ok(at(0, "create", creation("/f")))
	equal(t, at(0, "refused", move("/x", "/y", strict)).ErrorKind, string(errcode.NotFound))
	f.make("/x")

	// One leader's clock is years ahead, which advances the retry cache by only one generation.
	at(1<<40, "", &fsmpb.Barrier{})
	if again := at(1<<40, "create", creation("/f")); !proto.Equal(again, first) {
		t.Errorf("got %v, then %v", first, again)
	}
	equal(t, at(1<<40, "refused", move("/x", "/y", strict)).ErrorKind, string(errcode.NotFound))

	at(1<<40+retryGenerationMS+1, "", &fsmpb.Barrier{})
	equal(t, readView(f, func(v *View) int { return len(dumpTable(v, retryCache)) }), 0)
}

func TestNoUserGetsAnothersResultFromTheRetryCache(t *testing.T) {
	f := newFixture(t)
	owner := f.who
	as := func(who *fsmpb.Caller, id string, op proto.Message) *fsmpb.Result {
		f.who = who
		cmd := command(op)
		cmd.RequestId = id
		return f.batch(cmd)[0]
	}
	for id, op := range map[string]proto.Message{
		"status": creation("/f"), "token": issue(1, nil), "error": move("/x", "/y", strict),
	} {
		first := as(owner, id, op)
		got := as(&fsmpb.Caller{User: "eve"}, id, op)
		if !errors.Is(got.Err(), errcode.Invalid) || got.Status != nil || got.Token != nil {
			t.Errorf("%s: eve got %v", id, got)
		}
		if again := as(owner, id, op); !proto.Equal(again, first) {
			t.Errorf("%s: the owner got %v, then %v", id, first, again)
		}
	}
}

// failedRename applies, under a fixed request ID, a rename that is rejected until /x exists.
func (f *fixture) failedRename() *fsmpb.Result {
	cmd := command(move("/x", "/y", strict))
	cmd.RequestId = "rename"
	return f.batch(cmd)[0]
}

func TestTheRetryCacheStoresErrorTextOnlyAtLevel1(t *testing.T) {
	const text = "no such file or directory"
	for level, want := range map[feature.Level]struct{ stored, user, afterRestart string }{
		feature.Level1: {text, "", text},
		feature.Level2: {"", "admin", "not found (the result of an earlier attempt at this request)"},
	} {
		t.Run(fmt.Sprint("level ", level), func(t *testing.T) {
			f := newFixtureAt(t, 7, level)
			first := f.failedRename()
			equal(t, first.ErrorMessage, text)
			f.make("/x")

			row := readView(f, func(v *View) *fsmpb.Result {
				return retryCache.Get(v.tx, kvstore.Named(v.meta().RetryGeneration, "rename"))
			})
			wantRow := &fsmpb.Result{Index: first.Index, ErrorKind: string(errcode.NotFound), ErrorMessage: want.stored, User: want.user}
			if !proto.Equal(row, wantRow) {
				t.Errorf("the row is %v, want %v", row, wantRow)
			}
			if again := f.failedRename(); !proto.Equal(again, first) {
				t.Errorf("a retry got %v, want %v", again, first)
			}
			equal(t, readView(f, func(v *View) string { return v.CachedResult(f.who, "rename").ErrorMessage }), text)

			if err := f.db.Flush(); err != nil {
				t.Fatal(err)
			}
			f.Machine = afterCrash(t, f.path)
			err := f.failedRename().Err()
			if !errors.Is(err, errcode.NotFound) || err.Error() != want.afterRestart {
				t.Errorf("a retry after a restart got %v, want %s", err, want.afterRestart)
			}
		})
	}
}

func TestErrorTextsDropTheOldestBeyondTheirLimit(t *testing.T) {
	const fit = 8
	text := strings.Repeat("x", maxErrorTextBytes/fit-errorTextOverhead)
	var texts errorTexts
	for index := range uint64(fit + 2) {
		texts.add(index, text)
	}
	for index := range uint64(fit + 2) {
		if kept := texts.get(index) == text; kept != (index >= 2) {
			t.Errorf("text %d is kept: %t", index, kept)
		}
	}
	equal(t, len(texts.indexes), fit)
}
