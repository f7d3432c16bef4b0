// Package shuffle carries map output from the tasktracker that holds it to the
// reducers.
//
// It runs on bare TCP, so that the server can use sendfile where TLS is not called for:
//
//	reducer: 'S' | version (1), then any number of FetchRequest messages
//	server:  for each, a FetchResponse, and the bytes of one sorted run
//
// Messages are length-delimited. The server never looks inside a run; the
// reducer verifies every frame as it arrives. Output on the reducer's own machine
// is linked to and verified instead, where the file system allows.
package shuffle

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/collector"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/portmux"
	"github.com/tusk/tusk/proto/jobpb"
)

const (
	greeting = string(rune(portmux.Shuffle)) + "\x01"

	// idleTimeout is how long either side waits for the other to move.
	idleTimeout = 30 * time.Second
	// sendChunk is how much is sent under one deadline.
	sendChunk = 4 << 20
	// minInPlace is the size below which a run is cheaper to send than to link to.
	minInPlace = 256 << 10
	// maxConns bounds the reducers served at once. The rest wait to be accepted.
	maxConns = 256
)

var wire = protodelim.UnmarshalOptions{MaxSize: 16 << 10}

// A Server serves map output to holders of the cluster credential.
type Server struct {
	Secret auth.Secret
	// Path returns where a map attempt's output would be.
	Path func(jobid.Attempt) string
}

// Serve answers requests on l until ctx ends, and waits for its connections.
func (s *Server) Serve(ctx context.Context, l net.Listener) error {
	var conns sync.WaitGroup
	defer conns.Wait()
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	slots := make(chan struct{}, maxConns)
	for {
		slots <- struct{}{}
		conn, err := l.Accept()
		if ctx.Err() != nil && err != nil {
			return nil
		}
		if err != nil {
			return err
		}
		conns.Go(func() {
			defer func() { <-slots }()
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			s.converse(conn)
		})
	}
}

// converse ends at the first failure, which the reducer sees and reports.
func (s *Server) converse(conn net.Conn) {
	r := bufio.NewReader(patient{conn})
	var hello [len(greeting)]byte
	if _, err := io.ReadFull(r, hello[:]); err != nil {
		return
	}
	for {
		var req jobpb.FetchRequest
		if wire.UnmarshalFrom(r, &req) != nil {
			return
		}
		if string(hello[:]) != greeting {
			refuse(conn, errcode.Unsupported.Errorf("the reducer speaks shuffle version %d and this node %d; run the same release on every node", hello[1], greeting[1]))
			return
		}
		run, err := s.open(&req)
		if err != nil {
			refuse(conn, err)
			return
		}
		if req.GetNearby() && run.length >= minInPlace {
			_, err = protodelim.MarshalTo(patient{conn}, &jobpb.FetchResponse{Path: run.Name()})
		} else {
			err = run.send(conn)
		}
		if run.Close() != nil || err != nil {
			return
		}
	}
}

func refuse(conn net.Conn, why error) {
	_, _ = protodelim.MarshalTo(patient{conn}, &jobpb.FetchResponse{Failure: why.Error()})
}

// An openRun is a file positioned at the start of a run.
type openRun struct {
	*os.File
	length int64
}

func (s *Server) open(req *jobpb.FetchRequest) (openRun, error) {
	if !s.Secret.Matches(req.GetCredential()) {
		return openRun{}, errcode.Unauthenticated.Errorf("the cluster credential was refused")
	}
	attempt, err := jobid.ParseAttempt(req.GetAttemptId())
	if err != nil {
		return openRun{}, err
	}
	f, err := os.Open(s.Path(attempt))
	if err != nil {
		return openRun{}, err
	}
	offset, length, err := collector.Locate(f, int(req.GetPartition()))
	if err == nil {
		_, err = f.Seek(offset, io.SeekStart)
	}
	if err != nil {
		_ = f.Close()
		return openRun{}, err
	}
	return openRun{f, length}, nil
}

func (r openRun) send(conn net.Conn) error {
	_, err := protodelim.MarshalTo(patient{conn}, &jobpb.FetchResponse{Length: r.length})
	for left := r.length; left > 0 && err == nil; left -= sendChunk {
		_ = conn.SetDeadline(time.Now().Add(idleTimeout))
		_, err = io.CopyN(conn, r.File, min(left, sendChunk)) // both bare, for sendfile
	}
	return err
}

// patient gives each read and write a deadline of its own.
type patient struct{ net.Conn }

func (c patient) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout)) // if it is closed, Read says so
	return c.Conn.Read(p)
}

func (c patient) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(idleTimeout))
	return c.Conn.Write(p)
}
