package shuffle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/spill"
	"github.com/tusk/tusk/internal/net/auth"
)

const (
	parallelFetches = 5
	fetchTries      = 3
	aliveEvery      = 200 * time.Millisecond
)

// An MapCompletion says where a finished map's output is served.
type MapCompletion struct {
	Attempt jobid.Attempt
	Addr    string
}

// A Fetcher gathers one partition of every map's output on the local disk.
type Fetcher struct {
	Secret    auth.Secret
	Dir       string
	Partition int
	Maps      int

	// Progress is told how many maps are in hand, as that grows.
	Progress func(maps int)
	// Alive is called several times a second, since to wait for maps is not to hang.
	Alive func()
	// Failed is told of an output that cannot be had. The Fetcher then waits
	// for another offer of that map.
	Failed func(MapCompletion, error)
}

// A visit is the outputs to fetch from one address, over one connection.
type visit struct {
	addr   string
	offers []MapCompletion
	ctx    context.Context
	cancel context.CancelFunc
}

type outcome struct {
	MapCompletion
	run spill.Run
	err error
}

// Fetch returns one run for each map, in the order of the maps.
func (f *Fetcher) Fetch(ctx context.Context, offers <-chan MapCompletion) ([]spill.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copiers, ctx := errgroup.WithContext(ctx)
	d := director{
		Fetcher: f, visits: make(chan *visit), outcomes: make(chan outcome), ended: make(chan *visit),
		runs: make([]spill.Run, f.Maps), wanted: make([]MapCompletion, f.Maps), waiting: map[string][]MapCompletion{}, visiting: map[string]*visit{},
	}
	for range min(parallelFetches, f.Maps) {
		copiers.Go(func() error { return d.copy(ctx) })
	}
	err := d.direct(ctx, offers)
	cancel()
	return d.runs, cmp.Or(copiers.Wait(), err)
}

// A director decides what to fetch next. An address gets one visit at a time, so
// a frozen node holds up one copier, and only until its maps have run again.
type director struct {
	*Fetcher
	visits   chan *visit
	outcomes chan outcome
	ended    chan *visit

	runs     []spill.Run
	have     int
	wanted   []MapCompletion            // each map's latest offer, until that has an outcome
	waiting  map[string][]MapCompletion // by address
	ready    []string                   // the keys of waiting that are not in visiting, oldest first
	visiting map[string]*visit
}

// direct hands offers to the copiers until every map is in hand.
func (d *director) direct(ctx context.Context, offers <-chan MapCompletion) error {
	alive := time.NewTicker(aliveEvery)
	defer alive.Stop()
	for d.have < d.Maps {
		if len(d.ready) > 0 && len(d.visiting) < min(parallelFetches, d.Maps) {
			select {
			case d.visits <- d.nextVisit(ctx):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			continue
		}
		select {
		case o := <-offers:
			d.want(o)
		case o := <-d.outcomes:
			d.settle(o)
		case v := <-d.ended:
			d.resume(v)
		case <-alive.C:
			d.Alive()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (d *director) want(o MapCompletion) {
	i := o.Attempt.Index
	if d.runs[i].Path != "" || d.wanted[i] == o {
		return
	}
	// The map has run again, so the jobtracker has given up on the old output.
	if v := d.visiting[d.wanted[i].Addr]; v != nil {
		v.cancel()
	}
	if d.wanted[i] = o; d.waiting[o.Addr] == nil && d.visiting[o.Addr] == nil {
		d.ready = append(d.ready, o.Addr)
	}
	d.waiting[o.Addr] = append(d.waiting[o.Addr], o)
}

// stillWanted filters offers in place.
func (d *director) stillWanted(offers []MapCompletion) []MapCompletion {
	return slices.DeleteFunc(offers, func(o MapCompletion) bool { return d.wanted[o.Attempt.Index] != o })
}

func (d *director) nextVisit(ctx context.Context) *visit {
	v := &visit{addr: d.ready[0], offers: d.stillWanted(d.waiting[d.ready[0]])}
	v.ctx, v.cancel = context.WithCancel(ctx)
	delete(d.waiting, v.addr)
	d.ready, d.visiting[v.addr] = d.ready[1:], v
	return v
}

func (d *director) settle(o outcome) {
	switch i := o.Attempt.Index; {
	case o.err == nil && d.runs[i].Path == "":
		d.runs[i], d.wanted[i], d.have = o.run, MapCompletion{}, d.have+1
		d.Progress(d.have)
	case o.err != nil && d.wanted[i] == o.MapCompletion:
		d.wanted[i] = MapCompletion{}
		d.Failed(o.MapCompletion, o.err)
	}
}

// resume queues what a visit left undone, and what was offered during it.
func (d *director) resume(v *visit) {
	v.cancel()
	delete(d.visiting, v.addr)
	if rest := append(d.stillWanted(v.offers), d.waiting[v.addr]...); len(rest) > 0 {
		d.waiting[v.addr], d.ready = rest, append(d.ready, v.addr)
	}
}
