package history

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/jobpb"
)

func TestChatterNeverDisplacesAFailuresLog(t *testing.T) {
	j, log := New(&jobstorepb.History{}), &jobpb.LogChunk{Offset: 100, Data: make([]byte, 64<<10)}
	for i := range 1000 {
		j.Add(&jobpb.Attempt{Id: fmt.Sprint(i)})
		j.KeepLog(fmt.Sprint(i), log, i == 0)
	}
	if kept := len(j.History().GetLogs()) * len(log.Data); kept != otherLogBytes+len(log.Data) {
		t.Errorf("%d bytes of log are kept", kept)
	}
	end := log.Offset + int64(len(log.Data))
	for _, c := range []struct {
		id               string
		from, wantOffset int64
	}{{"0", 0, 100}, {"1", 0, end}, {"999", 150, 150}, {"999", end + 5, end}} {
		if got := j.Log(c.id, c.from); got.GetOffset() != c.wantOffset || int64(len(got.GetData())) != end-c.wantOffset {
			t.Errorf("log %s from %d: %d bytes at %d", c.id, c.from, len(got.GetData()), got.GetOffset())
		}
	}
}

func TestPagesCoverEveryAttemptOnce(t *testing.T) {
	j := New(&jobstorepb.History{})
	for i := range 3000 {
		j.Add(&jobpb.Attempt{Id: fmt.Sprint(i / 2), Reason: strings.Repeat("x", 2000)})
	}
	read, pages := 0, 0
	for page := j.Page(0); len(page) > 0; page, pages = j.Page(read), pages+1 {
		for _, a := range page {
			if a.GetId() != fmt.Sprint(read) {
				t.Fatalf("attempt %d is %s", read, a.GetId())
			}
			read++
		}
	}
	if read != 1500 || pages != 3 {
		t.Errorf("read %d attempts in %d pages", read, pages)
	}
}
