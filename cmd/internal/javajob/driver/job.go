package driver

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/cmd/internal/javajob/pipe"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/jobreport"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	// attemptsEvery is how often, at most, a running job's attempts are listed again.
	attemptsEvery = time.Second
	// explainAfter is how long a job's tasks must have been waiting for the same reason before that reason is printed.
	explainAfter = 3 * time.Second
)

// A job is what a Session knows of one job. Hadoop's client polls many times a second, so a goroutine follows the job's
// status, and polls are answered from memory.
type job struct {
	id        string
	url       string
	submitted bool // this Session submitted the job, and did not just look it up
	jobs      *jobclient.Client
	stderr    io.Writer

	mu           sync.Mutex
	summary      *jobpb.JobSummary
	lost         error // why the job can no longer be followed
	waitingSince time.Time

	explained []string // the reasons already printed for why the job's tasks are waiting

	attempts  map[string]*jobpb.Attempt
	finished  []*jobpb.Attempt // the attempts that have ended, in the order in which that was seen
	cursor    jobclient.Cursor // where the next listing of attempts resumes: at the first that was still running
	listedAt  time.Time
	listedAll bool
}

func (s *Session) find(ctx context.Context, id string) (*job, error) {
	if j := s.known[id]; j != nil {
		return j, nil
	}
	d, err := s.jobs.Describe(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.follow(ctx, &job{id: id, summary: d.GetJob()}), nil
}

// follow adds j to the session's jobs, and keeps its summary current until it ends or ctx does.
func (s *Session) follow(ctx context.Context, j *job) *job {
	j.jobs, j.stderr, j.attempts = s.jobs, s.Stderr, map[string]*jobpb.Attempt{}
	s.known[j.id] = j
	if !j.ended() {
		s.watchers.Go(func() {
			err := s.jobs.Watch(ctx, j.id, j.update)
			j.mu.Lock()
			defer j.mu.Unlock()
			j.lost = err
		})
	}
	return j
}

func (j *job) update(status *jobpb.JobStatus) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if status.GetWaiting() != j.summary.GetStatus().GetWaiting() {
		j.waitingSince = time.Now()
	}
	if j.summary.Status = status; status.GetState() != jobpb.JobState_JOB_STATE_RUNNING {
		j.summary.FinishedMs = time.Now().UnixMilli()
	}
	if j.submitted && status.GetState() == jobpb.JobState_JOB_STATE_FAILED {
		fmt.Fprintln(j.stderr, "tusk:", jobreport.Err(j.id, status))
	}
}

func (j *job) ended() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.summary.GetStatus().GetState() != jobpb.JobState_JOB_STATE_RUNNING
}

func (j *job) status() ([]pipe.Row, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	status := j.summary.GetStatus()
	stalled := status.GetMaps().GetRunning()+status.GetReduces().GetRunning() == 0
	why := status.GetWaiting()
	if stalled && why != "" && time.Since(j.waitingSince) > explainAfter && !slices.Contains(j.explained, why) {
		j.explained = append(j.explained, why)
		fmt.Fprintf(j.stderr, "tusk: %s is waiting: %s\n", j.id, why)
	}
	return []pipe.Row{statusRow(j.summary, j.url)}, j.lost
}

// statusRow returns a job's status for the driver's JVM, as the fields of the Java class TuskRunner.Status.
func statusRow(j *jobpb.JobSummary, url string) pipe.Row {
	status := j.GetStatus()
	failure, _, _ := strings.Cut(status.GetFailure(), jobreport.LogEnds)
	return pipe.Row{
		j.GetId(), jobreport.State(status), j.GetUser(), j.GetName(), cmp.Or(j.GetPriority(), "NORMAL"), url,
		pipe.Int(status.GetMapPercent()), pipe.Int(status.GetReducePercent()),
		pipe.Int(j.GetSubmittedMs()), pipe.Int(j.GetFinishedMs()), failure,
	}
}

func (j *job) counters(ctx context.Context) (rows []pipe.Row, _ error) {
	j.mu.Lock()
	status := j.summary.GetStatus()
	j.mu.Unlock()
	if status.GetState() == jobpb.JobState_JOB_STATE_RUNNING { // only a final status comes with its counters
		d, err := j.jobs.Describe(ctx, j.id)
		if err != nil {
			return nil, err
		}
		status = d.GetJob().GetStatus()
	}
	for _, c := range status.GetCounters() {
		rows = append(rows, pipe.Row{c.GetGroup(), c.GetName(), pipe.Int(c.GetValue())})
	}
	return rows, nil
}

// listAttempts fetches the job's new and changed map and reduce attempts from the jobtracker. While the job runs, it
// does so at most once per attemptsEvery.
func (j *job) listAttempts(ctx context.Context) error {
	ended := j.ended()
	if j.listedAll || !ended && time.Since(j.listedAt) < attemptsEvery {
		return nil
	}
	attempts, err := j.jobs.Attempts(ctx, j.id, &j.cursor)
	if err != nil {
		return err
	}
	j.listedAt, j.listedAll = time.Now(), ended
	if first := slices.IndexFunc(attempts, isRunning); first >= 0 {
		j.cursor.Rewind(len(attempts) - first)
	}
	for _, a := range attempts {
		if id, err := jobid.ParseAttempt(a.GetId()); err != nil || id.Kind.EndsJob() {
			continue
		}
		if before := j.attempts[a.GetId()]; !isRunning(a) && (before == nil || isRunning(before)) {
			j.finished = append(j.finished, a)
		}
		j.attempts[a.GetId()] = a
	}
	return nil
}

func isRunning(a *jobpb.Attempt) bool {
	return a.GetState() == jobpb.AttemptState_ATTEMPT_STATE_RUNNING
}

func stateOf(a *jobpb.Attempt) string {
	return strings.TrimPrefix(a.GetState().String(), "ATTEMPT_STATE_")
}

// completionEvents returns Hadoop's task completion events: a row for each attempt that has ended. It skips the first
// from events, and returns no more than most.
func (j *job) completionEvents(ctx context.Context, from, most int) (rows []pipe.Row, _ error) {
	err := j.listAttempts(ctx)
	for i := max(from, 0); i < len(j.finished) && len(rows) < most; i++ {
		rows = append(rows, pipe.Row{j.finished[i].GetId(), stateOf(j.finished[i]), j.finished[i].GetNode()})
	}
	return rows, err
}

func (j *job) diagnostics(ctx context.Context, attempt string) ([]pipe.Row, error) {
	err := j.listAttempts(ctx)
	if reason := j.attempts[attempt].GetReason(); reason != "" {
		return []pipe.Row{{"Error: " + jobreport.Text(strings.TrimPrefix(reason, "failed: "))}}, err
	}
	return []pipe.Row{{}}, err
}

// attemptRows returns the fields of the Java class TuskRunner.Report for each attempt, oldest first.
func (j *job) attemptRows(ctx context.Context) (rows []pipe.Row, _ error) {
	err := j.listAttempts(ctx)
	byStart := func(a, b *jobpb.Attempt) int { return cmp.Compare(a.GetStartedMs(), b.GetStartedMs()) }
	for _, a := range slices.SortedFunc(maps.Values(j.attempts), byStart) {
		rows = append(rows, pipe.Row{
			a.GetId(), stateOf(a), pipe.Int(a.GetProgress()), pipe.Int(a.GetStartedMs()), pipe.Int(a.GetFinishedMs()),
			a.GetStatus(), a.GetReason(),
		})
	}
	return rows, err
}
