package scheduler

import (
	"github.com/tusk/tusk/internal/mapred/counters"
	"github.com/tusk/tusk/proto/jobpb"
)

// A tally sums the counters of a phase. Each task keeps its own as a row of
// numbers, so that an attempt which takes another's place replaces its counts.
type tally struct {
	columns map[counters.Name]int
	totals  []int64
	rows    int // tasks that have been counted
}

func (t *tally) column(name counters.Name) int {
	i, ok := t.columns[name]
	if !ok {
		if t.columns == nil {
			t.columns = map[counters.Name]int{}
		}
		i = len(t.totals)
		t.columns[name], t.totals = i, append(t.totals, 0)
	}
	return i
}

func (t *tally) bump(name counters.Name) {
	i := t.column(name)
	t.totals[i]++
}

// replace takes a task's old row, which may be nil, and returns its new one.
func (t *tally) replace(old []int64, reported []*jobpb.Counter) []int64 {
	if old == nil {
		t.rows++
	}
	for i, n := range old {
		t.totals[i] -= n
	}
	row := make([]int64, 0, len(t.totals))
	for _, c := range reported {
		i := t.column(counters.Name{Group: c.GetGroup(), Name: c.GetName()})
		row = append(row, make([]int64, max(i+1-len(row), 0))...)
		row[i] += c.GetValue()
		t.totals[i] += c.GetValue()
	}
	return row
}

func (t *tally) addTo(set counters.Set) counters.Set {
	for name, i := range t.columns {
		set[name] += t.totals[i]
	}
	return set
}

func (j *job) mapCounters() counters.Set {
	if j.maps.counters.rows < len(j.maps.tasks) && j.pastMapCounters != nil {
		set := counters.Set{}
		set.Add(j.pastMapCounters)
		return set
	}
	return j.maps.counters.addTo(counters.Set{})
}

func (j *job) counters() counters.Set { return j.reduces.counters.addTo(j.mapCounters()) }

var localityCounters = map[jobpb.Locality]counters.Name{
	jobpb.Locality_LOCALITY_NODE:  counters.DataLocalMaps,
	jobpb.Locality_LOCALITY_RACK:  counters.RackLocalMaps,
	jobpb.Locality_LOCALITY_OTHER: counters.OtherLocalMaps,
}

func (p *phase) countLaunch(locality jobpb.Locality) {
	p.counters.bump(p.launched)
	if name, isMap := localityCounters[locality]; isMap {
		p.counters.bump(name)
	}
}
