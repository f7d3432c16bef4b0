package workqueue

// A Signal wakes a loop that receives from it. Raises that the loop has not yet seen count as one.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// RaisedSignal returns a Signal that is already raised, so that its loop starts by checking for work.
func RaisedSignal() Signal {
	s := NewSignal()
	s.Raise()
	return s
}

// Raise raises the signal. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
