// Package history keeps the attempts of one job, in the order in which they
// became known, with the ends of their logs. It does no I/O, and is not safe for
// concurrent use. An attempt is replaced and never changed, so what it returns
// stays as it was, and may be read from any goroutine.
package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/jobpb"
)

// The bytes of log that a job keeps, of attempts that failed and of the others.
// The oldest logs make way for newer ones.
const (
	failedLogBytes = 2 << 20
	otherLogBytes  = 1 << 20
)

// pageBytes is about how large a page of attempts gets.
const pageBytes = 1 << 20

// A Journal is the record of a job's attempts.
type Journal struct {
	history        *jobstorepb.History
	index          map[string]int // of each attempt in the history, by ID
	failed, others shelf
}

// A shelf lists the logs that share a budget, oldest first.
type shelf struct {
	ids   []string
	bytes int
}

// New returns a journal that starts with a history, and takes it over.
func New(history *jobstorepb.History) *Journal {
	j := &Journal{history: history, index: make(map[string]int, len(history.GetAttempts()))}
	for i, a := range history.GetAttempts() {
		j.index[a.GetId()] = i
	}
	return j
}

// History returns all that the journal holds. The journal must not change after.
func (j *Journal) History() *jobstorepb.History { return j.history }

// Add takes over an attempt, unless one of its ID is known.
func (j *Journal) Add(a *jobpb.Attempt) {
	if j.find(a.GetId()) == nil {
		j.index[a.GetId()], j.history.Attempts = len(j.history.Attempts), append(j.history.Attempts, a)
	}
}

func (j *Journal) find(id string) *jobpb.Attempt {
	if i, known := j.index[id]; known {
		return j.history.Attempts[i]
	}
	return nil
}

// Update replaces an attempt, if it is known, with what change makes of a copy.
func (j *Journal) Update(id string, change func(*jobpb.Attempt)) {
	if a := j.Attempt(id); a != nil {
		change(a)
		j.history.Attempts[j.index[id]] = a
	}
}

// Attempt returns a copy of an attempt, or nil if it is not known.
func (j *Journal) Attempt(id string) *jobpb.Attempt { return proto.CloneOf(j.find(id)) }

// All returns every attempt.
func (j *Journal) All() []*jobpb.Attempt { return slices.Clone(j.history.GetAttempts()) }

// Page returns some of the attempts after the first skip.
func (j *Journal) Page(skip int) (page []*jobpb.Attempt) {
	attempts := j.history.GetAttempts()
	for i, size := max(skip, 0), 0; i < len(attempts) && size < pageBytes; i++ {
		page, size = append(page, attempts[i]), size+proto.Size(attempts[i])
	}
	return page
}

// KeepLog takes over the end of an attempt's log, which is never changed.
func (j *Journal) KeepLog(id string, end *jobpb.LogChunk, failed bool) {
	if len(end.GetData()) == 0 || j.find(id) == nil || j.history.Logs[id] != nil {
		return
	}
	if j.history.Logs == nil {
		j.history.Logs = map[string]*jobpb.LogChunk{}
	}
	j.history.Logs[id] = end
	j.Update(id, func(a *jobpb.Attempt) { a.LogSize = end.GetOffset() + int64(len(end.GetData())) })

	s, budget := &j.others, otherLogBytes
	if failed {
		s, budget = &j.failed, failedLogBytes
	}
	for s.ids, s.bytes = append(s.ids, id), s.bytes+len(end.GetData()); s.bytes > budget; s.ids = s.ids[1:] {
		s.bytes -= len(j.history.Logs[s.ids[0]].GetData())
		delete(j.history.Logs, s.ids[0])
	}
}

// Log returns what is kept of an attempt's log from offset on.
func (j *Journal) Log(id string, offset int64) *jobpb.LogChunk {
	end := j.history.GetLogs()[id]
	if end == nil {
		return &jobpb.LogChunk{Offset: max(offset, j.find(id).GetLogSize())}
	}
	skip := min(max(offset-end.GetOffset(), 0), int64(len(end.GetData())))
	return &jobpb.LogChunk{Offset: end.GetOffset() + skip, Data: end.GetData()[skip:]}
}
