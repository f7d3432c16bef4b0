package console

import (
	"strings"
	"testing"
)

func TestHealthReport(t *testing.T) {
	for _, test := range []struct {
		change                  func(*clusterView)
		level, headline, reason string
		also                    int
	}{
		{func(*clusterView) {}, healthy, "All is well", "7 blocks", 0},
		{func(v *clusterView) { v.Workers = v.Workers[:1] }, healthy, "All is well", "single copy", 0},
		{func(v *clusterView) { v.Serving, v.Namenodes[0].Up, v.Namenodes[1].Up = false, false, false }, critical, "No namenode is serving", "2 of 3 namenodes to elect a leader, and 1", 1},
		{func(v *clusterView) { v.Blocks = nil }, degraded, "Blocks are being counted", "first count", 0},
		{func(v *clusterView) { v.Blocks.Missing, v.Blocks.UnderReplicated = 1, 2 }, critical, "Data is missing", "1 block.", 0},
		{func(v *clusterView) { v.Workers = nil }, critical, "No datanode is live", "cannot be written", 0},
		{func(v *clusterView) { v.Blocks.UnderReplicated, v.Blocks.CopiesUnderWay = 2, 1 }, degraded, "Some data is short of copies", "under way", 0},
		{func(v *clusterView) { v.Blocks.UnderReplicated, v.Workers[1].Datanode = 2, silent }, degraded, "Some data is short of copies", "declared dead", 1},
		{func(v *clusterView) { v.Blocks.UnderReplicated, v.NoJobtracker = 2, "no lease" }, critical, "Jobs cannot run", "no lease", 1},
		{func(v *clusterView) { v.Namenodes[2].Up = false }, degraded, "A namenode is down", "n3", 0},
		{func(v *clusterView) { v.Namenodes[2].Lag = maxLag + 1 }, degraded, "A namenode lags", "n3", 0},
		{func(v *clusterView) { v.Workers[1].Datanode = dead }, degraded, "A worker is dead", "w2", 0},
		{func(v *clusterView) { v.Workers[1].FailedVolumes = 1 }, degraded, "A disk has failed", "w2", 0},
		{func(v *clusterView) { v.Workers[1].Available = 4 }, degraded, "A disk is nearly full", "w2", 0},
		{func(v *clusterView) { v.Workers[1].Tasktracker = excluded }, degraded, "A worker is excluded", "w2", 0},
	} {
		v := clusterView{Serving: true, Blocks: &blocks{Total: 7}, Namenodes: []namenode{{Name: "n1", Up: true}, {Name: "n2", Up: true}, {Name: "n3", Up: true}}}
		for _, name := range []string{"w1", "w2"} {
			v.Workers = append(v.Workers, worker{Name: name, Datanode: live, Tasktracker: live, Capacity: 100, Available: 50})
		}
		test.change(&v)
		if got := assessHealth(v); got.Level != test.level || got.Headline != test.headline || !strings.Contains(got.Reason, test.reason) || len(got.Also) != test.also {
			t.Errorf("got %+v, want %s, %q, %q and %d more", got, test.level, test.headline, test.reason, test.also)
		}
	}
}
