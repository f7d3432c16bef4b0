package jobconf

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/mapred/jobid"
)

// Scheduling holds the keys that the two trackers act on.
type Scheduling struct {
	Title    string // a name for people; "" means the name of the job's code
	Priority Priority
	// SlowStart is the share of maps that must be done before reducers start.
	SlowStart float64
	// Timeout ends an attempt that shows no progress for so long; 0 never does.
	Timeout       time.Duration
	Maps, Reduces TaskPolicy
}

// A TaskPolicy applies to a job's tasks of one kind.
type TaskPolicy struct {
	Attempts  int // the failures at which a task, and with it the job, fails
	MemoryMiB int
	Speculate bool
}

// Policy returns the policy for tasks of a kind.
func (s Scheduling) Policy(kind jobid.Kind) TaskPolicy {
	if kind == jobid.Map {
		return s.Maps
	}
	return s.Reduces
}

// A Priority weighs a job against its user's others. Each step doubles its share.
type Priority int

// Normal is the default priority. There are two steps on either side of it.
const Normal Priority = 0

var priorityNames = []string{"VERY_LOW", "LOW", "NORMAL", "HIGH", "VERY_HIGH"}

func (p Priority) String() string { return priorityNames[p+2] }

// DefaultMemoryMiB is an attempt's memory budget unless its job sets one.
const DefaultMemoryMiB = 1024

func (p *parser) scheduling() Scheduling {
	return Scheduling{
		Title: value(p, "mapreduce.job.name", "", "at most 200 bytes", func(s string) (string, bool) { return s, len(s) <= 200 }),
		Priority: value(p, "mapreduce.job.priority", Normal, "one of "+strings.Join(priorityNames, ", "), func(s string) (Priority, bool) {
			i := slices.Index(priorityNames, strings.Replace(strings.ToUpper(s), "DEFAULT", "NORMAL", 1))
			return Priority(i - 2), i >= 0
		}),
		SlowStart: value(p, "mapreduce.job.reduce.slowstart.completedmaps", 0.05, "a number from 0 to 1", func(s string) (float64, bool) {
			share, err := strconv.ParseFloat(s, 64)
			return share, err == nil && 0 <= share && share <= 1
		}),
		Timeout: time.Duration(p.count("mapreduce.task.timeout", 600_000, 0, math.MaxInt32)) * time.Millisecond,
		Maps:    p.taskPolicy("mapreduce.map."),
		Reduces: p.taskPolicy("mapreduce.reduce."),
	}
}

func (p *parser) taskPolicy(prefix string) TaskPolicy {
	return TaskPolicy{
		Attempts:  p.count(prefix+"maxattempts", 4, 1, 100),
		MemoryMiB: p.count(prefix+"memory.mb", DefaultMemoryMiB, 32, math.MaxInt32),
		Speculate: p.flag(prefix+"speculative", true),
	}
}
