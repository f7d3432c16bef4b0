package shuffle

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/mapred/collector"
	"github.com/tusk/tusk/internal/mapred/spill"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/proto/jobpb"
)

// copy makes visits until ctx ends. It fails only if the local disk does, which
// is no fault of any map.
func (d *director) copy(ctx context.Context) error {
	file, err := os.CreateTemp(d.Dir, "fetched-")
	if err != nil {
		return err
	}
	defer file.Close() // the runs are verified again when they are read
	c := copier{Fetcher: d.Fetcher, spool: spool{file: file}}
	for {
		var v *visit
		select {
		case v = <-d.visits:
		case <-ctx.Done():
			return nil
		}
		if c.visit(v.ctx, v.offers, d.outcomes); c.spool.err != nil {
			return c.spool.err
		}
		select {
		case d.ended <- v:
		case <-ctx.Done():
			return nil
		}
	}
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
	nearby  bool              // it stays on this machine
	release func()
}

func (c *copier) visit(ctx context.Context, offers []MapCompletion, outcomes chan<- outcome) {
	defer c.hangUp()
	var unreachable error
	for _, offer := range offers {
		o := outcome{MapCompletion: offer, err: unreachable}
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

// adopt uses an output on this machine where it lies, under a second name that
// outlives the first. It is verified now, while a fault can still rerun its map.
func (c *copier) adopt(offer MapCompletion, path string) (spill.Run, error) {
	link := filepath.Join(c.Dir, "fetched-"+offer.Attempt.String())
	// A visit that was cancelled may have made the link already.
	if err := os.Link(path, link); err != nil && !errors.Is(err, os.ErrExist) {
		return spill.Run{}, err
	}
	run, err := collector.RunOf(link, c.Partition)
	if err != nil {
		return spill.Run{}, err
	}
	return run, run.Verify()
}

func (c *copier) persist(ctx context.Context, offer MapCompletion) (spill.Run, error) {
	pace := backoff.Backoff{Min: 50 * time.Millisecond, Max: time.Second}
	start := c.spool.size
	for try := 1; ; try++ {
		run, err := c.fetch(ctx, offer, try == 1)
		if err == nil {
			return run, nil
		}
		c.hangUp()
		c.spool.size = start
		if try == fetchTries || c.spool.err != nil || pace.Wait(ctx) != nil {
			return spill.Run{}, err
		}
	}
}

func (c *copier) fetch(ctx context.Context, offer MapCompletion, inPlace bool) (spill.Run, error) {
	if c.conn == nil {
		if err := c.dial(ctx, offer.Addr); err != nil {
			return spill.Run{}, err
		}
	}
	resp, err := c.ask(&jobpb.FetchRequest{
		Credential: string(c.Secret), AttemptId: offer.Attempt.String(), Partition: int32(c.Partition), Nearby: inPlace && c.nearby,
	})
	if err != nil {
		return spill.Run{}, err
	}
	if resp.GetPath() != "" && inPlace {
		if run, err := c.adopt(offer, resp.GetPath()); err == nil {
			return run, nil
		}
		return c.fetch(ctx, offer, false)
	}
	run := spill.Run{Path: c.spool.file.Name(), Offset: c.spool.size, Length: resp.GetLength()}
	return run, spill.Copy(&c.spool, c.conn, run.Length)
}

func (c *copier) ask(req *jobpb.FetchRequest) (*jobpb.FetchResponse, error) {
	if _, err := protodelim.MarshalTo(c.conn, req); err != nil {
		return nil, err
	}
	if err := c.conn.Flush(); err != nil {
		return nil, err
	}
	var resp jobpb.FetchResponse
	if err := wire.UnmarshalFrom(c.conn, &resp); err != nil {
		return nil, err
	}
	if resp.GetFailure() != "" {
		return nil, errors.New(resp.GetFailure())
	}
	return &resp, nil
}

func (c *copier) dial(ctx context.Context, addr string) error {
	conn, err := portmux.Dial(ctx, c.Secret, addr, idleTimeout)
	if err != nil {
		return err
	}
	c.nearby = portmux.SameMachine(c.Secret, conn)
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
