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

// runCopier runs one copier, which fetches the batches that the scheduler hands out, until ctx ends. It returns an
// error only if the local disk fails, which fails the reducer and is not blamed on any map.
func (d *scheduler) runCopier(ctx context.Context) error {
	file, err := os.CreateTemp(d.Dir, "fetched-")
	if err != nil {
		return err
	}
	defer file.Close() // a failed write that only Close would report is caught when the runs are read and verified
	c := copier{Fetcher: d.Fetcher, spool: spool{file: file}}
	for {
		var v *hostBatch
		select {
		case v = <-d.batches:
		case <-ctx.Done():
			return nil
		}
		if c.fetchBatch(v.ctx, v.events, d.outcomes); c.spool.err != nil {
			return c.spool.err
		}
		select {
		case d.ended <- v:
		case <-ctx.Done():
			return nil
		}
	}
}

// A spool is a local file to which a copier appends the runs that it fetches.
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

// A copier fetches map outputs one at a time, over one connection.
type copier struct {
	*Fetcher
	spool spool

	conn     *bufio.ReadWriter // nil when not connected
	sameHost bool              // the connection is to a tasktracker on this host
	release  func()
}

// fetchBatch fetches map outputs from one host, and sends an outcome for each.
func (c *copier) fetchBatch(ctx context.Context, events []MapCompletion, outcomes chan<- outcome) {
	defer c.disconnect()
	var unreachable error
	for _, event := range events {
		o := outcome{MapCompletion: event, err: unreachable}
		if unreachable == nil {
			o.run, o.err = c.fetchWithRetries(ctx, event)
		}
		if _, ok := errors.AsType[*net.OpError](o.err); ok {
			unreachable = o.err // fail the rest of the batch at once, instead of timing out once per map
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

// linkLocal is the short-circuit for a map output on this host: it hard-links the file instead of copying it. The
// link keeps the data even if the tasktracker removes the original. The run is verified now, while a corrupt output
// can still be reported as a fetch failure and its map run again.
func (c *copier) linkLocal(event MapCompletion, path string) (spill.Run, error) {
	link := filepath.Join(c.Dir, "fetched-"+event.Attempt.String())
	// An existing link is no error, because an earlier fetch of this output may have made it and
	// then been cancelled.
	if err := os.Link(path, link); err != nil && !errors.Is(err, os.ErrExist) {
		return spill.Run{}, err
	}
	run, err := collector.RunOf(link, c.Partition)
	if err != nil {
		return spill.Run{}, err
	}
	return run, run.Verify()
}

// fetchWithRetries tries up to fetchTries times to fetch one map output. Only the first try may short-circuit.
func (c *copier) fetchWithRetries(ctx context.Context, event MapCompletion) (spill.Run, error) {
	pace := backoff.Backoff{Min: 50 * time.Millisecond, Max: time.Second}
	start := c.spool.size
	for try := 1; ; try++ {
		run, err := c.fetch(ctx, event, try == 1)
		if err == nil {
			return run, nil
		}
		c.disconnect()
		c.spool.size = start
		if try == fetchTries || c.spool.err != nil || pace.Wait(ctx) != nil {
			return spill.Run{}, err
		}
	}
}

func (c *copier) fetch(ctx context.Context, event MapCompletion, shortCircuit bool) (spill.Run, error) {
	if c.conn == nil {
		if err := c.dial(ctx, event.Addr); err != nil {
			return spill.Run{}, err
		}
	}
	resp, err := c.ask(&jobpb.FetchRequest{
		Credential: string(c.Secret),
		AttemptId:  event.Attempt.String(),
		Partition:  int32(c.Partition),
		Nearby:     shortCircuit && c.sameHost,
	})
	if err != nil {
		return spill.Run{}, err
	}
	if resp.GetPath() != "" && shortCircuit {
		if run, err := c.linkLocal(event, resp.GetPath()); err == nil {
			return run, nil
		}
		return c.fetch(ctx, event, false)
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
	c.sameHost = portmux.SameMachine(c.Secret, conn)
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	c.release = func() {
		stop()
		_ = conn.Close()
	}
	c.conn = bufio.NewReadWriter(bufio.NewReader(idleDeadlineConn{conn}), bufio.NewWriter(idleDeadlineConn{conn}))
	_, err = io.WriteString(c.conn, greeting)
	return err
}

func (c *copier) disconnect() {
	if c.conn != nil {
		c.release()
		c.conn = nil
	}
}
