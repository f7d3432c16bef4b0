package shuffle

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/engine/sorted"
	"github.com/tusk/tusk/internal/jobid"
	"github.com/tusk/tusk/internal/retry"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	parallelFetches = 5
	fetchTries      = 3
)

// An Offer says where a finished map's output is served.
type Offer struct {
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
	// Failed is told of an output that cannot be had. The Fetcher then waits
	// for another offer of that map.
	Failed func(Offer, error)
}

// A visit is the outputs to fetch from one address, over one connection.
type visit []Offer

type outcome struct {
	Offer
	run sorted.Run
	err error
}

// Fetch returns one run for each map, in the order of the maps.
func (f *Fetcher) Fetch(ctx context.Context, offers <-chan Offer) ([]sorted.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	copiers, ctx := errgroup.WithContext(ctx)
	visits, outcomes := make(chan visit), make(chan outcome)
	for range min(parallelFetches, f.Maps) {
		copiers.Go(func() error { return f.copy(ctx, visits, outcomes) })
	}
	runs, err := f.direct(ctx, offers, visits, outcomes)
	cancel()
	if failed := copiers.Wait(); failed != nil {
		return nil, failed
	}
	return runs, err
}

// direct hands offers to the copiers until every map is in hand.
func (f *Fetcher) direct(ctx context.Context, offers <-chan Offer, visits chan<- visit, outcomes <-chan outcome) ([]sorted.Run, error) {
	runs := make([]sorted.Run, f.Maps)
	waiting := map[string]visit{}
	var addrs []string // the keys of waiting, oldest first
	for have := 0; have < f.Maps; {
		var idle chan<- visit
		var next visit
		if len(addrs) > 0 {
			idle, next = visits, waiting[addrs[0]]
		}
		select {
		case idle <- next:
			delete(waiting, addrs[0])
			addrs = slices.Delete(addrs, 0, 1)
		case o := <-offers:
			if runs[o.Attempt.Index].Path != "" {
				continue
			}
			if waiting[o.Addr] == nil {
				addrs = append(addrs, o.Addr)
			}
			waiting[o.Addr] = append(waiting[o.Addr], o)
		case o := <-outcomes:
			switch run := &runs[o.Attempt.Index]; {
			case run.Path != "": // another attempt of that map came first
			case o.err != nil:
				f.Failed(o.Offer, o.err)
			default:
				*run = o.run
				have++
				f.Progress(have)
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	return runs, nil
}

// copy makes visits until ctx ends. It fails only if the local disk does, which
// is no fault of any map.
func (f *Fetcher) copy(ctx context.Context, visits <-chan visit, outcomes chan<- outcome) error {
	file, err := os.CreateTemp(f.Dir, "fetched-")
	if err != nil {
		return err
	}
	defer file.Close() // the runs are verified again when they are read
	c := copier{Fetcher: f, spool: spool{file: file}}
	for c.spool.err == nil {
		select {
		case v := <-visits:
			c.visit(ctx, v, outcomes)
		case <-ctx.Done():
			return nil
		}
	}
	return c.spool.err
}

// A spool is a file that collects runs, one after another.
type spool struct {
	file *os.File
	size int64
	err  error
}

func (s *spool) Write(p []byte) (n int, err error) {
	n, s.err = s.file.WriteAt(p, s.size)
	s.size += int64(n)
	return n, s.err
}

// A copier fetches one output at a time.
type copier struct {
	*Fetcher
	spool spool

	conn    *bufio.ReadWriter // nil when not connected
	release func()
}

func (c *copier) visit(ctx context.Context, v visit, outcomes chan<- outcome) {
	defer c.hangUp()
	var unreachable error
	for _, offer := range v {
		o := outcome{Offer: offer, err: unreachable}
		if unreachable == nil {
			o.run, o.err = c.persist(ctx, offer)
		}
		if _, ok := errors.AsType[*net.OpError](o.err); ok {
			unreachable = o.err // do not wait out a dead node once for each map
		}
		if c.spool.err != nil || ctx.Err() != nil {
			return
		}
		select {
		case outcomes <- o:
		case <-ctx.Done():
		}
	}
}

func (c *copier) persist(ctx context.Context, offer Offer) (sorted.Run, error) {
	pace := retry.Backoff{Min: 50 * time.Millisecond, Max: time.Second}
	start := c.spool.size
	for try := 1; ; try++ {
		err := c.fetch(ctx, offer)
		if err == nil {
			return sorted.Run{Path: c.spool.file.Name(), Offset: start, Length: c.spool.size - start}, nil
		}
		c.hangUp()
		c.spool.size = start
		if try == fetchTries || c.spool.err != nil || pace.Wait(ctx) != nil {
			return sorted.Run{}, err
		}
	}
}

func (c *copier) fetch(ctx context.Context, offer Offer) error {
	if c.conn == nil {
		if err := c.dial(ctx, offer.Addr); err != nil {
			return err
		}
	}
	req := &jobpb.FetchRequest{Credential: string(c.Secret), AttemptId: offer.Attempt.String(), Partition: int32(c.Partition)}
	if _, err := protodelim.MarshalTo(c.conn, req); err != nil {
		return err
	}
	if err := c.conn.Flush(); err != nil {
		return err
	}
	var resp jobpb.FetchResponse
	if err := wire.UnmarshalFrom(c.conn, &resp); err != nil {
		return err
	}
	if resp.GetFailure() != "" {
		return errors.New(resp.GetFailure())
	}
	return sorted.Copy(&c.spool, c.conn, resp.GetLength())
}

func (c *copier) dial(ctx context.Context, addr string) error {
	dialer := net.Dialer{Timeout: idleTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	c.release = func() {
		stop()
		_ = conn.Close()
	}
	c.conn = bufio.NewReadWriter(bufio.NewReader(patient{conn}), bufio.NewWriter(patient{conn}))
	_, err = io.WriteString(c.conn, greeting)
	return err
}

func (c *copier) hangUp() {
	if c.conn != nil {
		c.release()
		c.conn = nil
	}
}
