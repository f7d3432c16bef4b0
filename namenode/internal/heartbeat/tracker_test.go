package heartbeat

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tusk/tusk/proto/fspb"
)

func TestLiveness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(time.Minute)
		want := func(why string, fresh, overdue bool) {
			t.Helper()
			if got := r.Lookup("dn"); got.Fresh != fresh || got.Overdue != overdue {
				t.Fatalf("%s: got %+v", why, got)
			}
		}
		want("a namenode that has just started", false, false)
		time.Sleep(time.Minute)
		want("never heard from", false, true)
		r.Expect("dn")
		want("just registered", false, false)

		old, current := r.Open("dn"), r.Open("dn")
		old.Beat(&fspb.HeartbeatRequest{Inventory: 1})
		current.Beat(&fspb.HeartbeatRequest{Inventory: 1})
		old.Close()
		want("an old stream ends late", true, false)
		time.Sleep(beatsToSilence * r.Interval())
		want("the stream stalls", false, false)
		current.Beat(&fspb.HeartbeatRequest{Inventory: 1})
		current.Close()
		want("the stream breaks", false, false)
		time.Sleep(time.Minute)
		want("silent for too long", false, true)
		r.ResetTimeouts()
		want("the namenode was paused", false, false)
	})
}
