// Package driver serves the JVM of a Java job's driver, which is the program that configures jobs, submits them and
// waits for them. It answers the requests of the Java class tusk.mapreduce.TuskRunner with calls to the jobtracker, so
// the JVM needs no credential for jobs, and knows nothing of failovers.
//
// Hadoop stages a job's files in a directory that the jobtracker removes, even if the driver is killed.
package driver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/hadoopconf"
	"github.com/tusk/tusk/cmd/internal/javajob/pipe"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobclient"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/jobpb"
)

// A Session serves one JVM.
type Session struct {
	// Connect returns the cluster's configuration.
	Connect func(context.Context) (client.Config, error)
	// Stderr gets what Hadoop's client would not show: why a job is waiting, and the log of the task that failed it.
	// It must be safe for concurrent use.
	Stderr io.Writer

	files    *client.Client
	jobs     *jobclient.Client
	staging  staging
	issued   map[string]*jobpb.NewJobIDResponse // job IDs given to the JVM and not yet used in a submission
	known    map[string]*job
	watchers sync.WaitGroup
}

// Serve answers the JVM's requests until the JVM ends or conn is closed. If ctx has ended by then, Serve kills the jobs
// that the JVM has submitted.
func (s *Session) Serve(ctx context.Context, conn *pipe.Conn) (err error) {
	s.issued, s.known = map[string]*jobpb.NewJobIDResponse{}, map[string]*job{}
	// Calls to the cluster continue after ctx ends, because a submission in progress must finish before its job can be
	// killed.
	calls, endCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if ctx.Err() != nil {
			err = errors.Join(err, s.killSubmitted(calls))
		}
		s.staging.release(calls)
		endCalls()
		s.watchers.Wait()
		if s.jobs != nil {
			_, _ = s.jobs.Close(), s.files.Close()
		}
	}()
	for {
		request, err := conn.Read()
		if errors.Is(err, io.EOF) || errors.Is(err, os.ErrClosed) {
			return nil
		}
		if err != nil {
			return errors.Join(err, conn.Reply(nil, err))
		}
		_ = conn.Reply(s.answer(calls, request)) // if the JVM has ended, the next Read says so
	}
}

func (s *Session) answer(ctx context.Context, request []pipe.Row) ([]pipe.Row, error) {
	head := request[0]
	if s.jobs == nil {
		return s.hello(ctx, head.Int(1), head.Text(2))
	}
	switch head.Text(0) {
	case "staging":
		dir, err := s.staging.newDir(ctx, s.files, s.jobs, head.Text(1))
		return []pipe.Row{{dir}}, err
	case "new-id":
		return s.newID(ctx)
	case "submit":
		return nil, s.submit(ctx, request)
	case "list":
		return s.list(ctx)
	case "tasktrackers":
		return s.tasktrackers(ctx)
	case "kill":
		return nil, s.jobs.Kill(ctx, head.Text(1))
	}
	j, err := s.find(ctx, head.Text(1))
	if errors.Is(err, errcode.NotFound) && head.Text(0) == "status" {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	switch head.Text(0) {
	case "status":
		return j.status()
	case "counters":
		return j.counters(ctx)
	case "events":
		return j.completionEvents(ctx, int(head.Int(2)), int(head.Int(3)))
	case "diagnostics":
		return j.diagnostics(ctx, head.Text(2))
	case "attempts":
		return j.attemptRows(ctx)
	}
	return nil, errcode.Unsupported.Errorf("the JVM made the unknown request %q", head.Text(0))
}

// hello answers the JVM's first request: it connects to the cluster, and returns the file system's URI and then each
// namenode's host and port. user is the user name that the JVM reports, which is used only with the cluster credential.
func (s *Session) hello(ctx context.Context, version int64, user string) ([]pipe.Row, error) {
	if version != pipe.Version {
		return nil, errcode.Unsupported.Errorf(
			`the directory of Hadoop's settings is from another release of Tusk; run "tusk hadoop-conf" again`)
	}
	cfg, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if auth.Secret(cfg.Credential).User() == "" {
		cfg.User = user
	}
	cluster, err := hadoopconf.Describe(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if s.files, err = client.New(cfg); err != nil {
		return nil, err
	}
	if s.jobs, err = jobclient.Dial(cfg); err != nil {
		return nil, errors.Join(err, s.files.Close())
	}
	rows := []pipe.Row{{cluster.URI()}}
	for _, n := range cluster.Namenodes {
		if host, port, err := net.SplitHostPort(n.Addr); err == nil {
			rows = append(rows, pipe.Row{host, port})
		}
	}
	return rows, nil
}

func (s *Session) newID(ctx context.Context) ([]pipe.Row, error) {
	id, err := s.jobs.NewID(ctx)
	if errors.Is(err, errcode.Unsupported) {
		return nil, fmt.Errorf("the jobtracker's release runs no Java jobs; upgrade the cluster: %w", err)
	}
	if err != nil {
		return nil, err
	}
	s.issued[id.GetJobId()] = id
	return []pipe.Row{{id.GetJobId()}}, nil
}

func (s *Session) list(ctx context.Context) (rows []pipe.Row, _ error) {
	jobs, err := s.jobs.List(ctx)
	for _, summary := range jobs {
		rows = append(rows, statusRow(summary, ""))
	}
	return rows, err
}

func (s *Session) tasktrackers(ctx context.Context) (rows []pipe.Row, _ error) {
	trackers, err := s.jobs.Tasktrackers(ctx)
	for _, t := range trackers {
		rows = append(rows, pipe.Row{t.GetName(), pipe.Int(t.GetSlots())})
	}
	return rows, err
}

func (s *Session) killSubmitted(ctx context.Context) (err error) {
	for id, j := range s.known {
		if j.submitted && !j.ended() {
			if killErr := s.jobs.Kill(ctx, id); killErr != nil {
				err = errors.Join(err, fmt.Errorf("%s could not be killed, and may still run: %w", id, killErr))
			} else {
				fmt.Fprintln(s.Stderr, "Killed job", id)
			}
		}
	}
	return err
}
