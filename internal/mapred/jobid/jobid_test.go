package jobid

import (
	"testing"
	"time"
)

func TestNames(t *testing.T) {
	job := NewJob(time.Unix(1798227711, 0), 3, 1)
	a := Attempt{Task: Task{Job: job, Kind: Map, Index: 4}, Epoch: 12, Try: 1}
	if job != "job_17982277113_0001" || a.Task.String() != "task_17982277113_0001_m_000004" || a.String() != "attempt_17982277113_0001_m_000004_12001" {
		t.Errorf("got %s, %s and %s", job, a.Task, a)
	}
	if got, err := ParseAttempt(a.String()); got != a || err != nil {
		t.Errorf("%s parses as %+v, %v", a, got, err)
	}
	if got, err := ParseJob(string(job)); got != job || err != nil {
		t.Errorf("%s parses as %s, %v", job, got, err)
	}
}

func TestOnlyNamesParse(t *testing.T) {
	for _, s := range []string{
		"", "job_1", "job__1", "job_1_../x", "job_1_2_3",
		"attempt_.._0001_m_000004_1", "attempt_1_0001_x_000004_1", "attempt_1_0001_m_-00004_1", "attempt_1_0001_m_4_1", "attempt_1_0001_m_000004_1/x",
	} {
		_, jobErr := ParseJob(s)
		if _, err := ParseAttempt(s); err == nil || jobErr == nil {
			t.Errorf("%q parses", s)
		}
	}
}
