package replicastore

import "sync"

// A sharedSync lets one sync serve all who were waiting when it began.
type sharedSync struct {
	running sync.Mutex

	mu   sync.Mutex
	next func() error // a sync that has yet to begin, or nil
}

// do returns the outcome of a sync that began after the call did. That may be
// another caller's run, so all must pass the same.
func (s *sharedSync) do(run func() error) error {
	s.mu.Lock()
	if s.next == nil {
		s.next = sync.OnceValue(func() error {
			s.running.Lock()
			defer s.running.Unlock()
			s.mu.Lock()
			s.next = nil
			s.mu.Unlock()
			return run()
		})
	}
	next := s.next
	s.mu.Unlock()
	return next()
}
