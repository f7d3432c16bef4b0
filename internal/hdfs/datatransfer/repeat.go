package datatransfer

import (
	"sync"
	"time"
)

// Repeat sends a sign of life at each interval, until that fails or stop is
// called. Once stop returns, none is on its way out.
func Repeat(every time.Duration, send func() error) (stop func()) {
	var mu sync.Mutex
	var timer *time.Timer // nil once stopped
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(every, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil && send() == nil {
			timer.Reset(every)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			timer.Stop()
			timer = nil
		}
	}
}
