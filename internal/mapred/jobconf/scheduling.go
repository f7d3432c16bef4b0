package jobconf

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
)

// Scheduling holds the configuration keys that the jobtracker and the tasktrackers act on.
type Scheduling struct {
	Title    string // the job's display name; "" means the name of the job's code
	Priority Priority
	// SlowStart is the share of maps that must be done before reducers start.
	SlowStart float64
	// Timeout is how long an attempt may show no progress before it is killed. 0 means no limit.
	Timeout       time.Duration
	Maps, Reduces TaskPolicy
}

// A TaskPolicy applies to a job's tasks of one kind.
type TaskPolicy struct {
	Attempts  int // how many failed attempts make a task, and so its job, fail
	MemoryMiB int
	Speculate bool
}

// Policy returns the policy for tasks of a kind. The task that commits or aborts a job has that of the maps.
func (s Scheduling) Policy(kind jobid.Kind) TaskPolicy {
	if kind == jobid.Reduce {
		return s.Reduces
	}
	return s.Maps
}

// A Priority sets a job's share of slots relative to the same user's other jobs. Each step up doubles the share.
type Priority int

// Normal is the default priority. There are two steps on either side of it.
const Normal Priority = 0

var priorityNames = []string{"VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"}

func (p Priority) String() string { return priorityNames[p+2] }

// DefaultMemoryMiB is an attempt's memory budget unless its job sets one.
const DefaultMemoryMiB = 1024

func (p *parser) scheduling() Scheduling {
	title := func(s string) (string, bool) { return s, len(s) <= 200 }
	priority := func(s string) (Priority, bool) {
		i := slices.Index(priorityNames, strings.Replace(strings.ToUpper(s), "DEFAULT", "NORMAL", 1))
		return Priority(i - 2), i >= 0
	}
	fraction := func(s string) (float64, bool) {
		share, err := strconv.ParseFloat(s, 64)
		return share, err == nil && 0 <= share && share <= 1
	}
	return Scheduling{
		Title:     value(p, "mapreduce.job.name", "", "at most 200 bytes", title),
		Priority:  value(p, "mapreduce.job.priority", Normal, "one of "+strings.Join(priorityNames, ", "), priority),
		SlowStart: value(p, "mapreduce.job.reduce.slowstart.completedmaps", 0.05, "a number from 0 to 1", fraction),
		Timeout:   time.Duration(p.count("mapreduce.task.timeout", 600_000, 0, math.MaxInt32)) * time.Millisecond,
		Maps:      p.taskPolicy("mapreduce.map."),
		Reduces:   p.taskPolicy("mapreduce.reduce."),
	}
}

func (p *parser) taskPolicy(prefix string) TaskPolicy {
	return TaskPolicy{
		Attempts:  p.count(prefix+"maxattempts", 4, 1, 100),
		MemoryMiB: p.count(prefix+"memory.mb", DefaultMemoryMiB, 32, math.MaxInt32),
		Speculate: p.flag(prefix+"speculative", true),
	}
}

// MemoryKey returns the configuration key that sets the memory budget of a map or of a reducer.
func MemoryKey(kind jobid.Kind) string {
	if kind == jobid.Reduce {
		return "mapreduce.reduce.memory.mb"
	}
	return "mapreduce.map.memory.mb"
}

// NoJava says why a job cannot run if no worker has the release of Java that it needs.
func NoJava(release int) string {
	return "no worker has Java " + strconv.Itoa(release) + " or later; install it on the workers, on their PATH or " +
		"in their JAVA_HOME, and restart them"
}
