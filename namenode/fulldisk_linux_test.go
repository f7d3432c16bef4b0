package namenode

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/faulttest"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// From a random step on, every write of a namenode fails. It must stop, say why, and
// start again with all that it acknowledged.
func TestFullDiskTrial(t *testing.T) {
	t.Parallel()
	const steps, strides = 200, 8 // enough steps to get past the second snapshot
	tr := faulttest.New(t)
	rng := tr.Rand(0)
	for range tr.Rounds() {
		for i := range strides {
			at := 1 + i*steps/strides + rng.IntN(steps/strides)
			t.Run(fmt.Sprint("step ", at), func(t *testing.T) { fillDisk(t, at) })
		}
	}
}

func fillDisk(t *testing.T, at int) {
	p := emptyProcess(t, "only")
	p.Bootstrap, p.Snapshots = true, everyFewChanges
	var said bytes.Buffer
	cmd := p.command(t)
	cmd.Stderr = &said
	running, ended := context.WithTimeout(rpc.WithUser(t.Context(), superuser), timeout)
	var tracer sync.WaitGroup
	tracer.Go(func() {
		defer ended()
		status, err := trace(cmd, p.Dir, func(step) {}, func(s step) {
			if !s.alters {
				return
			}
			if at--; at == 0 && unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil) != nil {
				t.Error("the size of its files cannot be limited")
			}
		})
		lines := strings.Split(strings.TrimSpace(said.String()), "\n")
		if last := lines[len(lines)-1]; err != nil || status.ExitStatus() != 1 || !strings.Contains(last, filepath.Dir(p.Dir)) || !strings.Contains(last, "file too large") {
			t.Errorf("it ended with status %#x, %v:\n%s", status, err, &said)
		}
	})

	conn := must(failover.Dial([]string{p.addr}, credential))(t)
	defer conn.Close()
	var made int64
	for running.Err() == nil {
		if _, err := fspb.NewNamespaceServiceClient(conn).Mkdir(running, &fspb.MkdirRequest{Path: fmt.Sprint("/", made), Parents: true}); err == nil {
			made++
		}
	}
	_ = p.input.Close()
	tracer.Wait()
	revive(t, p, []*crashState{{newDisk(t, p.Dir).crashes()[0], made}})
}
