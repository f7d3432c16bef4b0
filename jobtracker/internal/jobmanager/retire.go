package jobmanager

import (
	"context"

	"github.com/tusk/tusk/jobtracker/internal/history"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
)

// keptHistoryBytes bounds the stored histories of the jobs that are remembered.
const keptHistoryBytes = 256 << 20

// retire clears up after a job whose end has been saved. Watchers hear of that
// end only once its temporary files are gone.
func (t *Term) retire(j *job, record *jobstorepb.Job) {
	err := t.store.RemoveFiles(t.ctx, record)
	if t.lost(err) {
		return
	}
	if err != nil {
		t.Log.Warn("cannot remove a job's temporary files", "job", j.id, "error", err)
	}
	t.archive(j, record)

	err = t.store.Tidy(t.ctx, record)
	t.remember(j)
	for err == nil {
		oldest := t.displace()
		if oldest == nil {
			return
		}
		err = t.store.Delete(t.ctx, string(oldest.id))
	}
	if !t.lost(err) {
		t.Log.Warn("cannot tidy a job's records", "job", j.id, "error", err)
	}
}

// archive announces a job's end, and lets go of all that the store has of it.
func (t *Term) archive(j *job, record *jobstorepb.Job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	j.shelve(record)
	j.announce(record.GetStatus())
}

// shelve leaves the history of a job that has ended to the store. t.mu must be held.
func (j *job) shelve(record *jobstorepb.Job) {
	j.maps, j.journal, j.concluded = nil, nil, true
	j.finishedMs, j.historyBytes = record.GetFinishedMs(), record.GetHistoryBytes()
}

// remember adds j to the jobs that have ended and been tidied.
func (t *Term) remember(j *job) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.retired, t.retiredBytes = append(t.retired, j), t.retiredBytes+j.historyBytes
}

// displace forgets the job that ended first, if too many are remembered.
func (t *Term) displace() *job {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.retired) <= 1 || len(t.retired) <= t.KeepJobs && t.retiredBytes <= keptHistoryBytes {
		return nil
	}
	oldest := t.retired[0]
	t.retired, t.retiredBytes = t.retired[1:], t.retiredBytes-oldest.historyBytes
	t.remove(oldest)
	return oldest
}

// withJournal calls read with a job's journal, under t.mu. That of a job which has
// ended is fetched, and kept until another's is wanted.
func (t *Term) withJournal(ctx context.Context, j *job, read func(*history.Journal)) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if size := j.historyBytes; j.journal == nil {
		t.mu.Unlock()
		stored, err := t.store.LoadHistory(ctx, string(j.id), size)
		fetched := history.New(stored)
		t.mu.Lock()
		if err != nil {
			return err
		}
		if t.recalled != nil {
			t.recalled.journal = nil
		}
		t.recalled, j.journal = j, fetched
	}
	read(j.journal)
	return nil
}
