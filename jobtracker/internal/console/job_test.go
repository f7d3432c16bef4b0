package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tusk/tusk/proto/jobpb"
)

const submitted = 1000

func get(target string) request {
	return request{httptest.NewRequest(http.MethodGet, target, nil), visitor{User: "alice", SignedIn: true}}
}

func attempt(name, node string, state jobpb.AttemptState, from, to int64) *jobpb.Attempt {
	return &jobpb.Attempt{Id: "attempt_1_1_" + name, Node: node, State: state, StartedMs: submitted + from, FinishedMs: submitted + to}
}

func TestTimelineShowsPhasesRetriesAndSpeculation(t *testing.T) {
	const succeeded = jobpb.AttemptState_ATTEMPT_STATE_SUCCEEDED
	attempts := []*jobpb.Attempt{
		attempt("m_000000_1000", "w10", jobpb.AttemptState_ATTEMPT_STATE_FAILED, -5, 10),
		attempt("m_000001_1000", "w10", jobpb.AttemptState_ATTEMPT_STATE_KILLED, 5, 40),
		attempt("m_000000_1001", "w2", succeeded, 10, 20),
		attempt("m_000001_1001", "w2", succeeded, 30, 40),
		attempt("r_000000_1000", "w10", jobpb.AttemptState_ATTEMPT_STATE_RUNNING, 20, -submitted),
	}
	attempts[3].Speculative, attempts[4].FetchedMs = true, submitted+50
	id := func(i int) string { return attempts[i].GetId() }
	want := timeline{LengthMs: 100, Lanes: []lane{
		{Node: "w2", Tracks: 1, Spans: []span{{mapping, retry, id(2), 0, 10, 20}, {mapping, speculative, id(3), 0, 30, 40}}},
		{Node: "w10", Tracks: 2, Spans: []span{{failed, "", id(0), 0, 0, 10}, {killed, "", id(1), 1, 5, 40}, {shuffling, "", id(4), 0, 20, 50}, {reducing, "", id(4), 0, 50, 100}}},
	}}
	if diff := cmp.Diff(want, newTimeline(attempts, submitted, submitted+100)); diff != "" {
		t.Error(diff)
	}
}

func TestALargeJobsAttemptsMerge(t *testing.T) {
	attempts := []*jobpb.Attempt{
		attempt("m_000000_999", "w", jobpb.AttemptState_ATTEMPT_STATE_FAILED, 0, 640),
	}
	for i := range int64(maxDrawn) {
		from := []int64{100, 110, 630}[i%3]
		attempts = append(attempts, attempt(fmt.Sprintf("m_%06d_1000", i), "w", jobpb.AttemptState_ATTEMPT_STATE_SUCCEEDED, from, from+9))
	}
	want := timeline{LengthMs: 640, Merged: true, Lanes: []lane{{Node: "w", Tracks: 3, Spans: []span{
		{Kind: mapping, FromMs: 100, ToMs: 120}, {Kind: mapping, FromMs: 630, ToMs: 640},
		{Kind: failed, Track: 1, ToMs: 640},
		{Kind: retry, Track: 2, FromMs: 100, ToMs: 110},
	}}}}
	if diff := cmp.Diff(want, newTimeline(attempts, submitted, submitted+640)); diff != "" {
		t.Error(diff)
	}
}

func TestAJobsPageIsBounded(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	d := &jobpb.DescribeJobResponse{
		Job:  &jobpb.JobSummary{Id: "job_1_1", Name: long, SubmittedMs: submitted, FinishedMs: submitted + 50_000},
		Spec: &jobpb.JobSpec{Inputs: []string{strings.Repeat("/in,", 10_000) + "/in"}},
	}
	var attempts []*jobpb.Attempt
	for i := range int64(50_000) {
		a := attempt(fmt.Sprintf("%c_%06d_1000", "mr"[i%2], i), fmt.Sprint("worker", i%1999), jobpb.AttemptState(2+i%3), i, i+1)
		a.Reason, attempts = long, append(attempts, a)
	}
	for _, target := range []string{"/jobs/job_1_1", "/jobs/job_1_1?format=json&show=failed&page=99999"} {
		w := httptest.NewRecorder()
		v, err := newJobView(get(target), d, attempts, time.Time{})
		if err == nil {
			err = render(w, get(target), http.StatusOK, v)
		}
		if err != nil || w.Body.Len() > 200<<10 || v.Attempts.Page.Last == 0 || v.Timeline.Lanes[maxLanes-1].Others != 1999-maxLanes {
			t.Errorf("%s: %d bytes, with %+v: %v", target, w.Body.Len(), v.Attempts.Page, err)
		}
	}
}

func TestAGuestSeesNothingThatAJobQuotedOrPrinted(t *testing.T) {
	const reason = `failed: "sh -c \"login swordfish\"": subprocess failed with code 3; then "swordfish, cut sho`
	a := attempt("m_000000_1000", "w", jobpb.AttemptState_ATTEMPT_STATE_FAILED, 0, 1)
	a.Reason, a.Status = reason, "swordfish"
	d := &jobpb.DescribeJobResponse{Job: &jobpb.JobSummary{Status: &jobpb.JobStatus{Failure: reason}}}
	for signedIn, want := range map[bool]int{false: 0, true: 5} {
		r, w := get("/jobs/job_1_1?format=json"), httptest.NewRecorder()
		r.SignedIn = signedIn
		v, err := newJobView(r, d, []*jobpb.Attempt{a}, time.Time{})
		if err == nil {
			err = render(w, r, http.StatusOK, v)
		}
		if page := w.Body.String(); strings.Count(page, "swordfish") != want || strings.Count(page, "code 3") != 2 {
			t.Errorf("signed in: %t; got %s (%v)", signedIn, page, err)
		}
	}
}

func TestAnInputLeadsToTheNearestPath(t *testing.T) {
	for pattern, want := range map[string]string{
		"/":             "/",
		"/logs/a.txt":   "/logs/a.txt",
		"/logs/a*/b":    "/logs/",
		"/{a,b}/c":      "/",
		`/a\,b/c\*d`:    "/a,b/c*d",
		`/a\[1\]/[0-9]`: "/a[1]/",
	} {
		if got := newInput(pattern).Path; got != want {
			t.Errorf("%s leads to %s, want %s", pattern, got, want)
		}
	}
}

func TestHistoryIsSearchedSortedAndPaged(t *testing.T) {
	var jobs []*jobpb.JobSummary
	for i := range int64(400) {
		jobs = append(jobs, &jobpb.JobSummary{
			Id: fmt.Sprintf("job_1_%04d", i), Name: fmt.Sprint("Report-", i/100), User: []string{"ann", "bob"}[i%2],
			SubmittedMs: 1 + 1000*i, FinishedMs: 500_000 + i, Status: &jobpb.JobStatus{State: jobpb.JobState(1 + i%4)},
		})
	}
	for query, want := range map[string]string{
		"":                    "1-50 of 300 from job_1_0399, next /jobhistory?page=2",
		"page=7":              "251-300 of 300 from job_1_0066, next ",
		"state=FAILED&page=2": "51-100 of 100 from job_1_0198, next ",
		"q=BOB+report-1":      "1-50 of 50 from job_1_0199, next ",
		"q=_0005":             "1-1 of 1 from job_1_0005, next ",
		"q=ann&sort=duration": "1-50 of 100 from job_1_0002, next /jobhistory?page=2&q=ann&sort=duration",
		"page=two":            `page must be a whole number, not "two"`,
		"state=running":       `state must be succeeded, failed or killed, not "running"`,
	} {
		v, err := newHistoryView(get("/jobhistory?"+query), jobs)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%d-%d of %d from %s, next %s", v.Page.First, v.Page.Last, v.Page.Total, v.Jobs[0].ID, v.Page.Next)
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", query, got, want)
		}
	}
}
