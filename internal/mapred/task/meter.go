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

// A Meter learns whether an attempt is getting anywhere, and how far it is. It
// is safe for concurrent use, and cheap enough to tell of every record: between
// two reports, all calls but the first are one load.
type Meter struct {
	moved    atomic.Bool // since the last report
	measured atomic.Bool // likewise
	done     atomic.Int32
	status   atomic.Pointer[string] // not yet reported
}

// Beat notes that the attempt is not hung.
func (m *Meter) Beat() {
	if !m.moved.Load() {
		m.moved.Store(true)
	}
}

// Due reports whether a call of Measure would be of use.
func (m *Meter) Due() bool { return !m.measured.Load() }

// Measure notes the share of the work that is done. It counts as a beat.
func (m *Meter) Measure(done float64) {
	m.done.Store(int32(1000 * min(done, 1)))
	m.measured.Store(true)
	m.Beat()
}

// SetStatus notes what the job's code is doing. It counts as a beat.
func (m *Meter) SetStatus(text string) {
	text = strings.ToValidUTF8(text[:min(len(text), maxStatus)], "")
	m.status.Store(&text)
	m.Beat()
}

// Watch returns a writer whose every write is a beat.
func (m *Meter) Watch(w io.Writer) io.Writer { return watched{w, m} }

type watched struct {
	dst   io.Writer
	meter *Meter
}

func (w watched) Write(p []byte) (int, error) {
	w.meter.Beat()
	return w.dst.Write(p)
}

// report sends news for each interval that had a beat, until ctx ends.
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
