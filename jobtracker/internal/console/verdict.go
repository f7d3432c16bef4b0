package console

import (
	"cmp"
	"fmt"
	"slices"
)

// The levels of health, which sort gravest first.
const (
	critical = "critical"
	degraded = "degraded"
	healthy  = "healthy"
)

const (
	// maxLag is well past what a busy follower falls behind between two questions.
	maxLag = 10_000
	// A datanode is nearly full with less than one part in fullAt left.
	fullAt = 20
)

// A finding is one thing to know about the cluster's health.
type finding struct {
	Level    string `json:"level"`
	Headline string `json:"headline"`
	Reason   string `json:"reason"`
}

// A verdict is the gravest finding, and the others.
type verdict struct {
	finding
	Also []finding `json:"also,omitempty"`
}

func judge(v clusterView) verdict {
	found := slices.DeleteFunc(append(judgeData(v), judgeNodes(v)...), func(f finding) bool { return f.Reason == "" })
	slices.SortStableFunc(found, func(a, b finding) int { return cmp.Compare(a.Level, b.Level) })
	if len(found) > 0 {
		return verdict{found[0], found[1:]}
	}
	reason := fmt.Sprintf("Every namenode and worker is up, and no copy is lacking in %s.", plural(v.Blocks.Total, "block"))
	if v.Blocks.Total == 0 {
		reason = `Every namenode and worker is up. Nothing is stored yet: add a file with "hdfs put".`
	} else if len(v.Workers) == 1 {
		reason += " With one worker, each has a single copy."
	}
	return verdict{finding: finding{healthy, "All is well", reason}}
}

func judgeData(v clusterView) []finding {
	b := v.Blocks
	switch {
	case !v.Serving:
		up := len(slices.DeleteFunc(slices.Clone(v.Namenodes), func(n namenode) bool { return !n.Up }))
		return []finding{{critical, "No namenode is serving", fmt.Sprintf(
			"Files cannot be read or written. It takes %d of %s to elect a leader, and %d can be reached.", len(v.Namenodes)/2+1, plural(len(v.Namenodes), "namenode"), up)}}
	case b == nil:
		return []finding{{degraded, "Blocks are being counted", "The leading namenode has yet to finish its first count."}}
	case b.Missing > 0:
		return []finding{{critical, "Data is missing", fmt.Sprintf(
			`No live worker has a sound copy of %s. Start the workers that are down; "hdfs fsck /" names the files.`, plural(b.Missing, "block"))}}
	case !slices.ContainsFunc(v.Workers, func(w worker) bool { return w.Datanode == live }):
		return []finding{{critical, "No datanode is live", "Files cannot be written until one is started."}}
	case b.UnderReplicated == 0:
		return nil
	}
	next := "Repair needs one more live worker with room."
	if b.CopiesUnderWay > 0 {
		next = "Repair is under way."
	} else if slices.ContainsFunc(v.Workers, func(w worker) bool { return w.Datanode == silent }) {
		next = "Repair starts if a silent worker stays away until it is declared dead."
	}
	return []finding{{degraded, "Some data is short of copies", fmt.Sprintf("Everything can be read, with too few copies of %s. %s", plural(b.UnderReplicated, "block"), next)}}
}

// judgeNodes returns each finding that there could be, with a reason if it holds.
func judgeNodes(v clusterView) []finding {
	namenodes := func(format string, is func(namenode) bool) string {
		return blame(format, v.Namenodes, func(n namenode) (string, bool) { return n.Name, is(n) })
	}
	workers := func(format string, is func(worker) bool) string {
		return blame(format, v.Workers, func(w worker) (string, bool) { return w.Name, is(w) })
	}
	return []finding{
		{critical, "Jobs cannot run", v.NoJobtracker},
		{degraded, "A namenode is down", namenodes("No answer from %s.", func(n namenode) bool { return !n.Up })},
		{degraded, "A worker is dead", workers("The namenodes have given up on %s.", func(w worker) bool { return w.Datanode == dead })},
		{degraded, "A worker is silent", workers("No heartbeat has come lately from %s.", func(w worker) bool { return w.Datanode == silent })},
		{degraded, "A disk has failed", workers("A data directory cannot be used on %s; the datanode's log says why.", func(w worker) bool { return w.Datanode == live && w.FailedFolders > 0 })},
		{degraded, "A disk is nearly full", workers("Under a twentieth of the space is left on %s.", func(w worker) bool { return w.Datanode == live && w.Available < w.Capacity/fullAt })},
		{degraded, "A namenode lags", namenodes("The log is far ahead of %s.", func(n namenode) bool { return n.Lag > maxLag })},
		{degraded, "A worker runs no tasks", workers("No tasktracker has joined from %s.", func(w worker) bool { return v.NoJobtracker == "" && w.Datanode == live && w.Tasktracker == absent })},
		{degraded, "A worker is barred", workers("Tasks that failed on %s succeeded elsewhere.", func(w worker) bool { return w.Tasktracker == barred })},
	}
}

// blame puts the names of the nodes at fault in a sentence, or returns "".
func blame[N namenode | worker](format string, nodes []N, check func(N) (name string, atFault bool)) string {
	var culprits []string
	for _, n := range nodes {
		if name, atFault := check(n); atFault {
			culprits = append(culprits, name)
		}
	}
	if culprits == nil {
		return ""
	}
	return fmt.Sprintf(format, names(culprits))
}
