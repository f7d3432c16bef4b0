// Package progressbar draws a progress bar that is redrawn on one line of a terminal.
// The caller decides what the line says around the bar, and whether its output is a terminal.
package progressbar

import (
	"context"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/base/backoff"
)

// EraseLine moves a terminal's cursor to the start of its line and clears the line.
const EraseLine = "\r\x1b[K"

const redrawInterval = 100 * time.Millisecond

// Bar returns a bar such as "[====      ]", with width cells between the brackets.
// It fills done/total of the cells, rounded down. The total must be positive.
func Bar(done, total int64, width int) string {
	done = min(max(done, 0), total)
	filled := int(float64(done) * float64(width) / float64(total))
	return "[" + strings.Repeat("=", filled) + strings.Repeat(" ", width-filled) + "]"
}

// Redraw calls draw ten times a second, and returns when ctx is done.
func Redraw(ctx context.Context, draw func()) {
	for backoff.Sleep(ctx, redrawInterval) == nil {
		draw()
	}
}
