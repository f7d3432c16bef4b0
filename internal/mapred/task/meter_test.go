package task

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tusk/tusk/proto/jobpb"
)

func TestTheLastStatusIsReportedHoweverSoonTheTaskEnds(t *testing.T) {
	var m Meter
	m.SetStatus("done")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var got []string
	m.report(ctx, func(r *jobpb.TaskReport) { got = append(got, r.GetStatus()) })
	if !slices.Equal(got, []string{"done"}) {
		t.Errorf("got %q", got)
	}
}

func TestReportsComeOnlyWhileTheCodeMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Meter
		reports := make(chan *jobpb.TaskReport, 100)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go m.report(ctx, func(r *jobpb.TaskReport) { reports <- r })
		expect := func(want ...string) {
			t.Helper()
			time.Sleep(10 * reportEvery)
			synctest.Wait()
			var got []string
			for len(reports) > 0 {
				r := <-reports
				got = append(got, fmt.Sprint(r.GetStatus(), r.GetProgress()))
			}
			if !slices.Equal(got, want) || !m.Due() {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		expect()
		m.Measure(0.25)
		expect("250")
		m.Beat()
		expect("250")
		m.SetStatus("busy\xff")
		expect("busy0", "250")
		expect()
	})
}
