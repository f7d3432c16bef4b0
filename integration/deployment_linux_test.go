//go:build netns

package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/internal/retry"
)

// TestDeployment follows docs/deployment.md, then breaks the network under load.
func TestDeployment(t *testing.T) {
	n := newNetwork(t, []string{"m1", "m2", "m3", "ops", "laptop", "w1", "w2"}, []string{"w3", "w4"})
	n.Env = append(n.Env, "TUSK_DEAD_AFTER=5s", "TUSK_BLOCK_SIZE=128KiB")
	ops, laptop := n.hosts["ops"], n.hosts["laptop"]
	const canary = "PlainTextCanary"
	check(t, os.WriteFile(filepath.Join(laptop.root, "input.txt"), []byte(strings.Repeat(canary+" x\n", 50_000)), 0o644))
	const counts = canary + "\t50000\nx\t50000\n"

	// The greetings of gRPC and the names in Raft's entries would show too. Health
	// checks are plain, which shows that the tap works.
	const control = "GET /readyz"
	overheard := n.tap(control, canary, "PRI * HTTP/2.0", "input.txt", "attempt_", "Bearer")
	n.follow("../docs/deployment.md")
	if got := laptop.ok("cat counts/part-r-*"); got != counts {
		t.Errorf("the counts are %q", got)
	}
	if words := overheard(); !slices.Equal(words, []string{control}) {
		t.Errorf("the switch saw %q", words)
	}
	if _, err := ops.try(t.Context(), nil, "TUSK_TLS=off hdfs ls /"); err == nil {
		t.Error("a client got in without TLS")
	}

	load := laptop.startLoad()
	carriesOn := func(out string) {
		t.Helper()
		load.awaitMore(3)
		if got := laptop.ok("mrjob jar wordcount input.txt " + out + "; hdfs cat " + out + "/part-*"); got != counts {
			t.Errorf("%s: the counts are %q", out, got)
		}
		load.verify()
	}
	load.awaitMore(3)
	leader := regexp.MustCompile(`(?m)^(\w+) +namenode .* leader$`).FindStringSubmatch(n.awaitWell())[1]
	n.hub.ok("ip link set dev to-" + leader + " nomaster")
	carriesOn("without-leader")
	if report, err := ops.try(t.Context(), nil, "tusk doctor"); err == nil || !strings.Contains(report, "- namenode "+leader+": ") {
		t.Errorf("the doctor does not miss %s:\n%s", leader, report)
	}
	n.hub.ok("ip link set dev to-" + leader + " master core")
	n.awaitWell()

	n.hub.ok("ip link set dev trunk nomaster")
	carriesOn("without-rack")
	load.stop()
	n.hub.ok("ip link set dev trunk master core")
	n.awaitWell()
	n.await(func() error {
		_, err := ops.try(t.Context(), nil, "hdfs fsck /")
		return err
	})
	load.verify()
	t.Logf("%d files were acknowledged, and all are whole", load.acknowledged.Load())
}

// awaitWell waits until the doctor is content with all 12 daemons that it can see.
func (n *network) awaitWell() (report string) {
	n.t.Helper()
	n.await(func() (err error) {
		if report, err = n.hosts["ops"].try(n.t.Context(), nil, "tusk doctor"); err == nil && strings.Count(report, "\n") != 12+3 {
			err = fmt.Errorf("some daemons are missing:\n%s", report)
		}
		return err
	})
	return report
}

// step matches a command behind its machines' prompt, or the config file.
var step = regexp.MustCompile("(?m)^([\\w,]+)\\$ (.*)$|^```ini\n((?s).*?)```")

// follow does as a page says.
func (n *network) follow(page string) {
	text, err := os.ReadFile(page)
	check(n.t, err)
	for _, match := range step.FindAllStringSubmatch(string(text), -1) {
		names, line, config := match[1], match[2], match[3]
		if config != "" {
			check(n.t, os.WriteFile(filepath.Join(n.hosts["ops"].root, "tusk.conf"), []byte(config), 0o644))
			continue
		}
		for name := range strings.SplitSeq(names, ",") {
			switch m := n.hosts[name]; {
			case strings.HasPrefix(line, "export "):
				m.exports += line + "\n"
			case strings.HasPrefix(line, "tusk master") || strings.HasPrefix(line, "tusk worker"):
				n.foreground(name, m.shell(n.t.Context(), "exec "+line))
			case line == "tusk doctor":
				n.t.Log(n.awaitWell())
			default:
				m.ok(line)
			}
		}
	}
}

// A load puts one numbered file after another. Not one put may fail.
type load struct {
	*host
	acknowledged atomic.Int64
	stop         func()
}

func loadFile(i int64) []byte { return gendata.Bytes(i, 150_000) }

func (m *host) startLoad() *load {
	m.ok("hdfs mkdir load")
	ctx, cancel := context.WithCancel(m.t.Context())
	var writer sync.WaitGroup
	l := &load{host: m, stop: func() {
		cancel()
		writer.Wait()
	}}
	writer.Go(func() {
		for i := int64(0); retry.Sleep(ctx, 100*time.Millisecond) == nil; i++ {
			if _, err := m.try(context.WithoutCancel(ctx), loadFile(i), fmt.Sprint("hdfs put - load/", i)); err != nil {
				if m.t.Context().Err() == nil {
					m.t.Error(err)
				}
				return
			}
			l.acknowledged.Add(1)
		}
	})
	m.t.Cleanup(l.stop)
	return l
}

func (l *load) awaitMore(files int64) {
	l.t.Helper()
	want, start := l.acknowledged.Load()+files, time.Now()
	l.await(func() error {
		if got := l.acknowledged.Load(); got < want && !l.t.Failed() {
			return fmt.Errorf("the load stands at %d files", got)
		}
		return nil
	})
	l.t.Logf("%d more files took %s", files, time.Since(start).Round(time.Millisecond))
}

// verify reads back every file that has been acknowledged.
func (l *load) verify() {
	l.t.Helper()
	script, want := "hdfs cat", []byte(nil)
	for i := range l.acknowledged.Load() {
		script, want = fmt.Sprint(script, " load/", i), append(want, loadFile(i)...)
	}
	if got := l.ok(script); got != string(want) {
		l.t.Fatalf("the acknowledged files read as %d bytes that are not the %d written", len(got), len(want))
	}
}
