package sched

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tusk/tusk/internal/counter"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

var update = flag.Bool("update", false, "rewrite the actions in testdata")

// TestScripts plays each file in testdata. A line at the margin is an event,
// and the indented lines under it are the actions that must follow:
//
//	join NODE SLOTS             a node's rack is its first letter
//	lose NODE
//	job JOB REDUCERS MAP...     a map is the nodes that hold its input: a1,b2
//	kill JOB
//	ok | fail ATTEMPT           A.m0.1 is job A's map 0, on its try 1
//	fetched | unfetchable ATTEMPT
//	committed | refused ATTEMPT
//	wait DURATION
func TestScripts(t *testing.T) {
	scripts, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, path := range scripts {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			got := play(t, string(want))
			if *update {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func play(t *testing.T, script string) string {
	var out strings.Builder
	s, now := New(1), time.Unix(0, 0)
	step := func(e Event) {
		for _, a := range s.Step(now, e) {
			if text := describe(a); text != "" {
				fmt.Fprintf(&out, "    %s\n", text)
			}
		}
	}
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		switch f := strings.Fields(line); {
		case len(f) == 0 || f[0] == "#":
		case f[0] == "wait":
			end := now.Add(must(time.ParseDuration(f[1])))
			for at := s.WakeAt(); !at.IsZero() && !at.After(end); at = s.WakeAt() {
				now = at
				step(Tick{})
			}
			now = end
		default:
			step(parseEvent(t, f[0], f[1:]))
		}
	}
	return out.String()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func at(node string) Location { return Location{Node: node, Rack: node[:1]} }

func parseEvent(t *testing.T, verb string, args []string) Event {
	switch verb {
	case "join":
		return WorkerJoined{Location: at(args[0]), Slots: must(strconv.Atoi(args[1]))}
	case "lose":
		return WorkerLost{Node: args[0]}
	case "kill":
		return JobKilled{Job: jobid.Job(args[0])}
	case "job":
		e := JobAdded{Job: jobid.Job(args[0]), Reducers: must(strconv.Atoi(args[1])), MapAttempts: 4, ReduceAttempts: 4}
		for _, nodes := range args[2:] {
			var input []Location
			for node := range strings.SplitSeq(nodes, ",") {
				input = append(input, at(node))
			}
			e.Maps = append(e.Maps, input)
		}
		return e
	}
	f := strings.Split(args[0], ".")
	task := jobid.Task{Job: jobid.Job(f[0]), Kind: jobid.Kind(f[1][0]), Index: must(strconv.Atoi(f[1][1:]))}
	a := jobid.Attempt{Task: task, Epoch: 1, Try: must(strconv.Atoi(f[2]))}
	e := map[string]Event{
		"ok":          AttemptEnded{Attempt: a, Result: success},
		"fail":        AttemptEnded{Attempt: a, Result: &jobpb.TaskResult{Failure: "broke"}},
		"fetched":     Fetched{Attempt: a},
		"unfetchable": FetchFailed{Attempt: a},
		"committed":   CommitEnded{Attempt: a},
		"refused":     CommitEnded{Attempt: a, Failure: "no"},
	}[verb]
	if e == nil {
		t.Fatalf("no such event: %s", verb)
	}
	return e
}

// counted is reported by every attempt that succeeds, so it must add up to the
// number of tasks.
var (
	counted = counter.Name{Group: "test", Name: "Tasks counted"}
	success = &jobpb.TaskResult{Counters: counter.Set{counted: 1}.List()}
)

func short(a jobid.Attempt) string { return fmt.Sprintf("%s.%c%d.%d", a.Job, a.Kind, a.Index, a.Try) }

func describe(action Action) string {
	switch a := action.(type) {
	case Launch:
		return fmt.Sprintf("launch %s on %s", short(a.Attempt), a.Node)
	case Kill:
		return fmt.Sprintf("kill %s on %s", short(a.Attempt), a.Node)
	case Commit:
		return "commit " + short(a.Attempt)
	case Forget:
		return fmt.Sprintf("forget %s on %s", a.Job, a.Node)
	case Offer:
		text := "offer " + short(a.Attempt)
		for _, o := range a.Outputs {
			text += fmt.Sprintf(" %s@%s", short(o.Attempt), o.Node)
		}
		return text
	case Report:
		if a.Status.GetWaiting() != "" {
			return fmt.Sprintf("%s waits: %s", a.Job, a.Status.GetWaiting())
		}
	case Finish:
		text := strings.TrimSpace(fmt.Sprint(a.Job, " ", strings.TrimPrefix(a.Status.GetState().String(), "JOB_STATE_"), " ", a.Status.GetFailure()))
		for _, c := range a.Status.GetCounters() {
			text += fmt.Sprintf("\n        %s=%d", c.GetName(), c.GetValue())
		}
		return text
	}
	return ""
}
