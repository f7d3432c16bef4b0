package datatransfer

import (
	"sync"
	"time"
)

// Repeat calls send at each interval, for heartbeats and keepalives, until send fails or stop is called. Once
// stop has returned, no call of send is running.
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
