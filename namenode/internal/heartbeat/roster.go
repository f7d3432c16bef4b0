// Package heartbeat keeps what one namenode has heard from datanodes. Nothing in it
// is replicated or stored, and a datanode's silence counts only from the time
// at which this namenode began to listen.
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
	// beatsToDeath and beatsToSilence are how many beats may be missed. Death
	// takes more of them if maxInterval applies.
	beatsToDeath   = 10
	beatsToSilence = 5
)

// A Roster is safe for concurrent use.
type Roster struct {
	deadAfter time.Duration
	news      chan struct{}

	mu       sync.Mutex
	since    time.Time          // listening has been unbroken from then on
	contacts map[string]contact // by storage ID
}

type contact struct {
	stream   *Stream // nil once it has broken
	at       time.Time
	expected time.Time              // when it last registered
	beat     *fspb.HeartbeatRequest // the latest
}

// New returns a Roster that starts listening now.
func New(deadAfter time.Duration) *Roster {
	return &Roster{deadAfter: deadAfter, news: make(chan struct{}, 1), since: time.Now(), contacts: map[string]contact{}}
}

// Interval returns the time between a datanode's beats.
func (r *Roster) Interval() time.Duration { return min(maxInterval, r.deadAfter/beatsToDeath) }

// News signals that a datanode has come, gone or changed its inventory.
func (r *Roster) News() <-chan struct{} { return r.news }

func (r *Roster) announce() {
	select {
	case r.news <- struct{}{}:
	default:
	}
}

func (r *Roster) fresh(c contact) bool {
	return c.stream != nil && time.Since(c.at) < beatsToSilence*r.Interval()
}

// A Stream is one datanode's run of heartbeats.
type Stream struct {
	roster    *Roster
	storageID string
}

// Open starts a stream. It must be closed.
func (r *Roster) Open(storageID string) *Stream { return &Stream{r, storageID} }

// Beat records a heartbeat.
func (s *Stream) Beat(beat *fspb.HeartbeatRequest) {
	r := s.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.contacts[s.storageID]; !r.fresh(old) || old.beat.GetInventory() != beat.GetInventory() {
		r.announce()
	}
	r.contacts[s.storageID] = contact{stream: s, at: time.Now(), beat: beat}
}

// Close makes the datanode silent at once, unless it has a newer stream.
func (s *Stream) Close() {
	r := s.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.contacts[s.storageID]; c.stream == s {
		c.stream = nil
		r.contacts[s.storageID] = c
		r.announce()
	}
}

// Expect starts the silence of a datanode afresh, because it is registering.
func (r *Roster) Expect(storageID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.contacts[storageID]
	c.expected = time.Now()
	r.contacts[storageID] = c
}

// Forgive starts every silence afresh. It is for a namenode that finds it was
// itself paused, and so could not have heard anyone.
func (r *Roster) Forgive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.since = time.Now()
}

// A Record is what has been heard from one datanode.
type Record struct {
	LastContact time.Time // zero if there has been none
	Inventory   uint64
	Fresh       bool // it was heard lately
	Overdue     bool // it has been silent for long enough to be declared dead
}

// Lookup returns what has been heard from a datanode.
func (r *Roster) Lookup(storageID string) Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.contacts[storageID]
	return Record{
		LastContact: c.at,
		Inventory:   c.beat.GetInventory(),
		Fresh:       r.fresh(c),
		Overdue:     min(time.Since(c.at), time.Since(c.expected), time.Since(r.since)) >= r.deadAfter,
	}
}

// LatestBeats returns the last heartbeat of each datanode that was heard lately.
func (r *Roster) LatestBeats() []*fspb.HeartbeatRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	var beats []*fspb.HeartbeatRequest
	for _, c := range r.contacts {
		if r.fresh(c) {
			beats = append(beats, c.beat)
		}
	}
	return beats
}

// Node returns a registered datanode with its liveness and usage.
func (r *Roster) Node(d *fsmpb.Datanode) placement.Node {
	r.mu.Lock()
	c := r.contacts[d.Info.StorageId]
	r.mu.Unlock()
	info := proto.CloneOf(d.Info)
	switch {
	case d.Dead:
		info.Liveness = fspb.Liveness_LIVENESS_DEAD
	case r.fresh(c):
		info.Liveness = fspb.Liveness_LIVENESS_LIVE
	default:
		info.Liveness = fspb.Liveness_LIVENESS_SILENT
	}
	return placement.Node{Number: d.Number, Info: info, Usage: c.beat.GetUsage()}
}
