// Package heartbeat tracks the heartbeats that one namenode has received, and derives each
// datanode's liveness from them. Nothing here is replicated or stored, so a datanode's silence is
// measured only from the time at which this namenode began to listen.
package heartbeat

import (
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/namenode/internal/placement"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	maxInterval = time.Second
	// A datanode is silent (Hadoop's stale) after it has missed beatsToSilence heartbeats. The
	// heartbeat interval is chosen so that beatsToDeath heartbeats fit in deadAfter, the time after
	// which a datanode is declared dead. More fit if maxInterval shortens the interval.
	beatsToDeath   = 10
	beatsToSilence = 5
)

// A Tracker records the latest heartbeat of each datanode. It is safe for concurrent use.
type Tracker struct {
	deadAfter time.Duration
	changed   chan struct{}

	mu       sync.Mutex
	since    time.Time          // when this namenode started listening, or resumed after a pause
	contacts map[string]contact // the last contact with each datanode, by storage ID
}

type contact struct {
	stream   *Stream // nil once the stream has closed
	at       time.Time
	expected time.Time              // when the datanode last registered
	beat     *fspb.HeartbeatRequest // the datanode's latest heartbeat
}

// New returns a Tracker that starts listening now. A datanode is overdue after deadAfter without a
// heartbeat.
func New(deadAfter time.Duration) *Tracker {
	return &Tracker{
		deadAfter: deadAfter, changed: make(chan struct{}, 1), since: time.Now(), contacts: map[string]contact{},
	}
}

// Interval returns the time between a datanode's heartbeats.
func (t *Tracker) Interval() time.Duration { return min(maxInterval, t.deadAfter/beatsToDeath) }

// Changed returns a channel that is signalled when a datanode connects, disconnects, or reports a
// new inventory number, which means that it needs a block report.
func (t *Tracker) Changed() <-chan struct{} { return t.changed }

func (t *Tracker) signalChange() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *Tracker) fresh(c contact) bool {
	return c.stream != nil && time.Since(c.at) < beatsToSilence*t.Interval()
}

// A Stream is one datanode's heartbeat stream.
type Stream struct {
	tracker   *Tracker
	storageID string
}

// Open starts tracking a datanode's stream. The caller must close the result.
func (t *Tracker) Open(storageID string) *Stream { return &Stream{t, storageID} }

// Beat records a heartbeat.
func (s *Stream) Beat(beat *fspb.HeartbeatRequest) {
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.contacts[s.storageID]; !t.fresh(old) || old.beat.GetInventory() != beat.GetInventory() {
		t.signalChange()
	}
	t.contacts[s.storageID] = contact{stream: s, at: time.Now(), beat: beat}
}

// Close ends the heartbeat stream, and marks the datanode as silent (Hadoop's stale) at once,
// unless it has opened a newer stream.
func (s *Stream) Close() {
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	if c := t.contacts[s.storageID]; c.stream == s {
		c.stream = nil
		t.contacts[s.storageID] = c
		t.signalChange()
	}
}

// Expect restarts the timeout of a datanode that is registering, so that it is not declared dead
// before its first heartbeat.
func (t *Tracker) Expect(storageID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.contacts[storageID]
	c.expected = time.Now()
	t.contacts[storageID] = c
}

// ResetTimeouts restarts every datanode's timeout. A namenode calls it after finding that it was
// itself paused, and so could not have received any heartbeat.
func (t *Tracker) ResetTimeouts() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.since = time.Now()
}

// A Record summarizes the heartbeats received from one datanode.
type Record struct {
	LastContact time.Time // the time of the last heartbeat, or zero if there has been none
	Inventory   uint64
	Fresh       bool // a heartbeat arrived recently, on a stream that is still open
	Overdue     bool // the datanode has been silent for long enough to be declared dead
}

// Lookup returns what has been heard from a datanode.
func (t *Tracker) Lookup(storageID string) Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.contacts[storageID]
	return Record{
		LastContact: c.at,
		Inventory:   c.beat.GetInventory(),
		Fresh:       t.fresh(c),
		Overdue:     min(time.Since(c.at), time.Since(c.expected), time.Since(t.since)) >= t.deadAfter,
	}
}

// LatestBeats returns the last heartbeat of each datanode that is not silent.
func (t *Tracker) LatestBeats() []*fspb.HeartbeatRequest {
	t.mu.Lock()
	defer t.mu.Unlock()
	var beats []*fspb.HeartbeatRequest
	for _, c := range t.contacts {
		if t.fresh(c) {
			beats = append(beats, c.beat)
		}
	}
	return beats
}

// Node returns a registered datanode with its liveness and usage.
func (t *Tracker) Node(d *fsmpb.Datanode) placement.Node {
	t.mu.Lock()
	c := t.contacts[d.Info.StorageId]
	t.mu.Unlock()
	info := proto.CloneOf(d.Info)
	if c.beat != nil { // a datanode that registered at feature level 1 has no version on record
		info.BlockTokenVersion = c.beat.BlockTokenVersion
	}
	switch {
	case d.Dead:
		info.Liveness = fspb.Liveness_LIVENESS_DEAD
	case t.fresh(c):
		info.Liveness = fspb.Liveness_LIVENESS_LIVE
	default:
		info.Liveness = fspb.Liveness_LIVENESS_SILENT
	}
	return placement.Node{Number: d.Number, Info: info, Usage: c.beat.GetUsage()}
}
