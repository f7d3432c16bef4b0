package spill

import "bytes"

// Records are read in key order. Each is valid until the following call.
type Records interface {
	Next() (key, value []byte, ok bool)
}

// Groups walks records one key at a time. It holds one record, however many
// values a key has.
type Groups struct {
	Stream Records
	// Same, if set, reports whether a key belongs to the group that began with
	// first. Keys that are equal always do.
	Same func(first, key []byte) bool
	// Keys and Records count what has been reached so far.
	Keys, Records int64

	key []byte // of the current group
	// The record that has been read but not handed out, if waiting is set.
	nextKey, nextValue []byte
	waiting            bool
	inGroup            bool // the current group may have more values
}

// NextKey skips what is left of the current group, and returns the key of the
// next. It is valid until the following call.
func (g *Groups) NextKey() (key []byte, ok bool) {
	for g.inGroup {
		g.NextValue()
	}
	if !g.waiting && !g.read() {
		return nil, false
	}
	g.key, g.inGroup = append(g.key[:0], g.nextKey...), true
	g.Keys++
	return g.key, true
}

// NextValue returns the next value of the current key. It is valid until the
// following call of either method.
func (g *Groups) NextValue() (value []byte, ok bool) {
	if g.inGroup && !g.waiting {
		g.inGroup = g.read() && (bytes.Equal(g.nextKey, g.key) || g.Same != nil && g.Same(g.key, g.nextKey))
	}
	if !g.inGroup {
		return nil, false
	}
	g.waiting = false
	g.Records++
	return g.nextValue, true
}

// Key returns the key of the value that NextValue has just returned.
func (g *Groups) Key() []byte { return g.nextKey }

func (g *Groups) read() bool {
	g.nextKey, g.nextValue, g.waiting = g.Stream.Next()
	return g.waiting
}
