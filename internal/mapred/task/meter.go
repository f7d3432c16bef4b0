package task

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tusk/tusk/proto/jobpb"
)

const (
	reportEvery = 400 * time.Millisecond
	maxStatus   = 256
)

// A Meter tracks an attempt's progress and status for the periodic reports to the tasktracker. It is safe for
// concurrent use, and cheap enough to call for every record: after the first call in a reporting interval, Beat and
// Due cost one atomic load.
type Meter struct {
	moved    atomic.Bool // Beat has been called since the last report
	measured atomic.Bool // Measure has been called since the last report
	done     atomic.Int32
	status   atomic.Pointer[string] // the status message that has yet to be reported
}

// Beat records that the attempt is making progress, which keeps it from being timed out.
func (m *Meter) Beat() {
	if !m.moved.Load() {
		m.moved.Store(true)
	}
}

// Due reports whether Measure has yet to be called for the next report to the tasktracker. While
// Due is false, callers need not compute their progress.
func (m *Meter) Due() bool { return !m.measured.Load() }

// Measure records the fraction of the work that is done, from 0 to 1. It also calls Beat.
func (m *Meter) Measure(done float64) {
	m.done.Store(int32(1000 * min(done, 1)))
	m.measured.Store(true)
	m.Beat()
}

// SetStatus records a status message from the job's code. It also calls Beat.
func (m *Meter) SetStatus(text string) {
	text = strings.ToValidUTF8(text[:min(len(text), maxStatus)], "")
	m.status.Store(&text)
	m.Beat()
}

// Watch returns a writer that calls Beat and then writes to w.
func (m *Meter) Watch(w io.Writer) io.Writer { return watched{w, m} }

type watched struct {
	dst   io.Writer
	meter *Meter
}

func (w watched) Write(p []byte) (int, error) {
	w.meter.Beat()
	return w.dst.Write(p)
}

// report sends the status and progress after each interval in which Beat was called, until ctx ends. A hung task
// sends nothing, and so is timed out.
func (m *Meter) report(ctx context.Context, send func(*jobpb.TaskReport)) {
	tick := time.NewTicker(reportEvery)
	defer tick.Stop()
	for ended := false; !ended; {
		select {
		case <-tick.C:
		case <-ctx.Done():
			ended = true
		}
		if status := m.status.Swap(nil); status != nil {
			send(&jobpb.TaskReport{News: &jobpb.TaskReport_Status{Status: *status}})
		}
		if m.measured.Store(false); m.moved.Swap(false) && !ended {
			send(&jobpb.TaskReport{News: &jobpb.TaskReport_Progress{Progress: m.done.Load()}})
		}
	}
}
