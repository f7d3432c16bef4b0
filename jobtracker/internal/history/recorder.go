// Package history records the attempts of one job, in the order in which the jobtracker learned of them, with the
// tail of each attempt's log.
//
// The package does no I/O, and a Recorder is not safe for concurrent use. A recorded Attempt is never modified: an
// update replaces it with a copy. The attempts that a Recorder returns may therefore be read from any goroutine.
package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/jobpb"
)

// How many bytes of log a job keeps. Failed attempts have their own budget, so that the logs of other attempts
// cannot evict theirs. Within a budget the oldest logs are dropped first.
const (
	failedLogBytes = 2 << 20
	otherLogBytes  = 1 << 20
)

// pageBytes is the approximate encoded size of the attempts that one call of Page returns.
const pageBytes = 1 << 20

// A Recorder holds the attempts and log tails of one job.
type Recorder struct {
	history        *jobstorepb.History
	index          map[string]int // the position of each attempt in the history, by ID
	failed, others logBudget
}

// A logBudget tracks the kept logs that share one size limit, oldest first.
type logBudget struct {
	ids   []string
	bytes int
}

// New returns a Recorder that continues from history, which the caller must no longer use.
func New(history *jobstorepb.History) *Recorder {
	j := &Recorder{history: history, index: make(map[string]int, len(history.GetAttempts()))}
	for i, a := range history.GetAttempts() {
		j.index[a.GetId()] = i
	}
	return j
}

// History returns everything recorded, without copying it. The Recorder must not be changed afterwards.
func (j *Recorder) History() *jobstorepb.History { return j.history }

// Add records an attempt, unless an attempt with the same ID is known. The caller must not modify a afterwards.
func (j *Recorder) Add(a *jobpb.Attempt) {
	if j.find(a.GetId()) == nil {
		j.index[a.GetId()] = len(j.history.Attempts)
		j.history.Attempts = append(j.history.Attempts, a)
	}
}

func (j *Recorder) find(id string) *jobpb.Attempt {
	if i, known := j.index[id]; known {
		return j.history.Attempts[i]
	}
	return nil
}

// Update applies change to a copy of the attempt with the given ID, and stores the copy in its place. An unknown ID
// is ignored.
func (j *Recorder) Update(id string, change func(*jobpb.Attempt)) {
	if a := j.Attempt(id); a != nil {
		change(a)
		j.history.Attempts[j.index[id]] = a
	}
}

// Attempt returns a copy of an attempt, or nil if it is not known.
func (j *Recorder) Attempt(id string) *jobpb.Attempt { return proto.CloneOf(j.find(id)) }

// All returns every attempt.
func (j *Recorder) All() []*jobpb.Attempt { return slices.Clone(j.history.GetAttempts()) }

// Page returns about pageBytes of attempts, starting after the first skip attempts.
func (j *Recorder) Page(skip int) (page []*jobpb.Attempt) {
	attempts := j.history.GetAttempts()
	for i, size := max(skip, 0), 0; i < len(attempts) && size < pageBytes; i++ {
		page, size = append(page, attempts[i]), size+proto.Size(attempts[i])
	}
	return page
}

// KeepLog stores the tail of an attempt's log, and drops the oldest logs if that exceeds the budget. Only the first
// tail given for an attempt is kept. The caller must not modify end afterwards.
func (j *Recorder) KeepLog(id string, end *jobpb.LogChunk, failed bool) {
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
	s.ids = append(s.ids, id)
	s.bytes += len(end.GetData())
	for s.bytes > budget {
		oldest := s.ids[0]
		s.ids = s.ids[1:]
		s.bytes -= len(j.history.Logs[oldest].GetData())
		delete(j.history.Logs, oldest)
	}
}

// Log returns what is kept of an attempt's log from offset on.
func (j *Recorder) Log(id string, offset int64) *jobpb.LogChunk {
	end := j.history.GetLogs()[id]
	if end == nil {
		return &jobpb.LogChunk{Offset: max(offset, j.find(id).GetLogSize())}
	}
	skip := min(max(offset-end.GetOffset(), 0), int64(len(end.GetData())))
	return &jobpb.LogChunk{Offset: end.GetOffset() + skip, Data: end.GetData()[skip:]}
}
