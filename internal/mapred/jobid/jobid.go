// Package jobid names jobs, tasks and attempts, in Hadoop's spelling:
//
//	job_17982277113_0001
//	task_17982277113_0001_m_000004
//	attempt_17982277113_0001_m_000004_3000
//
// No name is issued twice, and a name that parses is safe as a file name.
package jobid

import (
	"fmt"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
)

// MaxTries bounds the attempts of one task in one lease epoch, counting both failed and killed attempts.
const MaxTries = 1000

// A Job identifies a job.
type Job string

// NewJob returns the ID of the nth job of a lease epoch that began at the given time. The epoch makes the ID unique
// within a cluster. The time keeps the ID unique if the cluster is recreated or restored from a backup, which can
// repeat epochs.
func NewJob(began time.Time, epoch uint64, n int) Job {
	return Job(fmt.Sprintf("job_%010d%d_%04d", began.Unix(), epoch, n))
}

// ParseJob checks that s names a job.
func ParseJob(s string) (Job, error) {
	f := strings.Split(s, "_")
	if len(f) != 3 || f[0] != "job" || !digits(f[1]) || !digits(f[2]) {
		return "", errcode.Invalid.Errorf("%q is not a job ID", s)
	}
	return Job(s), nil
}

func digits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// A Kind says what a task does. Its value is the letter in the task's name.
type Kind byte

// The kinds of task.
const (
	Map    Kind = 'm'
	Reduce Kind = 'r'
	// A Java job with its own OutputCommitter ends with one task that calls commitJob or abortJob.
	CommitJob Kind = 'c'
	AbortJob  Kind = 'a'
)

// EndsJob reports whether k is CommitJob or AbortJob.
func (k Kind) EndsJob() bool { return k == CommitJob || k == AbortJob }

// A Task identifies one task of a job.
type Task struct {
	Job   Job
	Kind  Kind
	Index int
}

func (t Task) String() string { return "task_" + t.stem() }

func (t Task) stem() string {
	return fmt.Sprintf("%s_%c_%06d", strings.TrimPrefix(string(t.Job), "job_"), t.Kind, t.Index)
}

// An Attempt identifies one run of a task.
type Attempt struct {
	Task
	Epoch uint64 // the lease epoch of the jobtracker that launched the attempt
	Try   int    // numbers the task's attempts within the epoch, from 0; below MaxTries
}

func (a Attempt) String() string {
	return fmt.Sprintf("attempt_%s_%d", a.stem(), a.Epoch*MaxTries+uint64(a.Try))
}

// ParseAttempt parses an attempt's ID, as Attempt.String formats it.
func ParseAttempt(s string) (Attempt, error) {
	var a Attempt
	var stamp, number string
	var run uint64
	words := strings.ReplaceAll(s, "_", " ")
	_, err := fmt.Sscanf(words, "attempt %s %s %c %d %d", &stamp, &number, &a.Kind, &a.Index, &run)
	a.Job, a.Epoch, a.Try = Job("job_"+stamp+"_"+number), run/MaxTries, int(run%MaxTries)
	knownKind := a.Kind == Map || a.Kind == Reduce || a.Kind.EndsJob()
	if err != nil || !digits(stamp+number) || !knownKind || a.Index < 0 || a.String() != s {
		return Attempt{}, errcode.Invalid.Errorf("%q is not an attempt ID", s)
	}
	return a, nil
}
