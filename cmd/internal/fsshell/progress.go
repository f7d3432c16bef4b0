package fsshell

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/progressbar"
)

const (
	// progressDelay is how long a copy runs before its bar appears, so that a short copy shows none.
	progressDelay = 500 * time.Millisecond
	barWidth      = 30
)

// A progress draws a copy's progress bar on a terminal. A nil *progress draws nothing.
type progress struct {
	done   atomic.Int64
	cancel context.CancelFunc
	drawer sync.WaitGroup
}

// startProgress starts a progress bar for copying sources, or returns nil if standard error is not a
// terminal. With no sources, the total size is unknown.
func (s *session) startProgress(sources []item) *progress {
	if !isTerminal(s.stderr) {
		return nil
	}
	ctx, cancel := context.WithCancel(s.ctx)
	p, start := &progress{cancel: cancel}, time.Now()
	p.drawer.Go(func() {
		if backoff.Sleep(ctx, progressDelay) != nil {
			return
		}
		var total int64
		for _, source := range sources {
			sum, _ := source.fs.Summarize(source.path) // the error is ignored, because copying this source reports it
			total += sum.Size
		}
		defer s.draw("")
		progressbar.Redraw(ctx, func() {
			s.draw(progressLine(p.done.Load(), total, time.Since(start)))
		})
	})
	return p
}

// draw replaces the line that the terminal's cursor is on.
func (s *session) draw(line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drawn = line != ""
	fmt.Fprint(s.stderr, progressbar.EraseLine, line)
}

func progressLine(done, total int64, elapsed time.Duration) string {
	rate := humanSize(int64(float64(done)/elapsed.Seconds())) + "/s"
	if total < max(done, 1) {
		return humanSize(done) + "  " + rate
	}
	bar := progressbar.Bar(done, total, barWidth)
	return fmt.Sprintf("%s %3.0f%%  %s of %s  %s", bar, percent(done, total), humanSize(done), humanSize(total), rate)
}

func (p *progress) add(n int) {
	if p != nil {
		p.done.Add(int64(n))
	}
}

func (p *progress) stop() {
	if p != nil {
		p.cancel()
		p.drawer.Wait()
	}
}
