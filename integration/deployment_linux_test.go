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
	"github.com/tusk/tusk/internal/base/backoff"
)

// TestDeployment follows docs/deployment.md, then breaks the network under load.
func TestDeployment(t *testing.T) {
	n := newNetwork(t, []string{"m1", "m2", "m3", "ops", "laptop", "w1", "w2"}, []string{"w3", "w4"})
	n.Env = append(n.Env, "TUSK_DEAD_AFTER=5s", "TUSK_BLOCK_SIZE=128KiB")
	ops, laptop := n.hosts["ops"], n.hosts["laptop"]
	const canary = "PlainTextCanary"
	check(t, os.WriteFile(filepath.Join(laptop.root, "input.txt"), []byte(strings.Repeat(canary+" x\n", 50_000)), 0o644))
	const counts = canary + "\t50000\nx\t50000\n"

	// Without TLS the capture would also show gRPC's connection preface and the file names in
	// Raft's entries. Health checks are plain HTTP, so finding one proves that the capture works.
	const control = "GET /readyz"
	overheard := n.tap(control, canary, "PRI * HTTP/2.0", "input.txt", "attempt_", "Bearer")
	n.follow("../docs/deployment.md")
	if got := laptop.ok("cat counts/part-r-*"); got != counts {
		t.Errorf("the counts are %q", got)
	}
	if words := overheard(); !slices.Equal(words, []string{control}) {
		t.Errorf("the switch saw %q", words)
	}
	if _, err := ops.try(t.Context(), nil, "TUSK_TLS=off hdfs ls /"); err == nil || !strings.Contains(err.Error(), "wants TLS") {
		t.Errorf("a client without TLS: %v", err)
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
	leader := regexp.MustCompile(`(?m)^(\w+) +namenode .* leader$`).FindStringSubmatch(n.awaitDoctor())[1]
	n.hub.ok("ip link set dev to-" + leader + " nomaster")
	carriesOn("without-leader")
	if report, err := ops.try(t.Context(), nil, "tusk doctor"); err == nil || !strings.Contains(report, "- namenode "+leader+": ") {
		t.Errorf("the doctor does not miss %s:\n%s", leader, report)
	}
	n.hub.ok("ip link set dev to-" + leader + " master core")
	n.awaitDoctor()

	n.hub.ok("ip link set dev trunk nomaster")
	carriesOn("without-rack")
	load.stop()
	n.hub.ok("ip link set dev trunk master core")
	n.awaitDoctor()
	n.await(func() error {
		_, err := ops.try(t.Context(), nil, "hdfs fsck /")
		return err
	})
	load.verify()

	// The other rack is stopped, so the files can only be read from the disks of the workers that
	// moved.
	for _, name := range []string{"w3", "w4", "w1", "w2", "m2"} {
		n.hosts[name].stop()
	}
	for i, name := range []string{"m2", "w1", "w2"} {
		m := n.hosts[name]
		n.plugIn(m, 100+i)
		m.start(m.line)
	}
	n.await(func() error {
		report, _ := ops.try(t.Context(), nil, "tusk doctor")
		if len(regexp.MustCompile(`(?m)(name|data)node +10\.7\.0\.10\d:.* (ok|leader)$`).FindAllString(report, -1)) != 3 {
			return fmt.Errorf("not all have moved:\n%s", report)
		}
		return nil
	})
	load.verify()
	t.Logf("%d files were acknowledged, and all are whole", load.acknowledged.Load())
}

// TestDeploymentOpensOnlyWhatItIsTold tries the settings that allow connections without TLS.
func TestDeploymentOpensOnlyWhatItIsTold(t *testing.T) {
	n := newNetwork(t, []string{"m1", "w1", "friend", "guest", "outsider"}, nil)
	master, worker, friend, outsider := n.hosts["m1"], n.hosts["w1"], n.hosts["friend"], n.hosts["outsider"]
	n.ok("tusk init keys")
	n.Env = append(n.Env, "TUSK_NAMENODES=m1", "TUSK_LISTEN=0.0.0.0", "TUSK_CREDENTIAL_FILE="+filepath.Join(n.Work, "keys/credential"))
	guest := n.hosts["guest"]
	networks := " --hadoop-networks " + friend.ip + "/32 --hadoop-token-networks " + guest.ip + "/32"
	master.start("tusk master --bootstrap" + networks)
	worker.start("tusk worker" + networks)
	friend.awaitDoctor(4)

	const canary, open = "PlainTextCanary", "curl -sSL 'http://m1:9870/webhdfs/v1/file?op=OPEN&user.name=ada'"
	friend.ok("printf " + canary + " | hdfs put - /file")
	if got := friend.ok(open); got != canary {
		t.Errorf("a listed address reads %q", got)
	}
	if got := outsider.ok(open); !strings.Contains(got, "--hadoop-networks") {
		t.Errorf("an unlisted address reads %q", got)
	}
	if got := guest.ok(open); !strings.Contains(got, "needs a delegation token") {
		t.Errorf("an address that is listed for tokens states a name, and reads %q", got)
	}
	token := strings.Split(friend.ok(strings.Replace(open, "OPEN", "GETDELEGATIONTOKEN", 1)), `"`)[5]
	withToken := strings.Replace(open, "user.name=ada", "delegation="+token, 1)
	if listed, unlisted := guest.ok(withToken), outsider.ok(withToken); listed != canary || !strings.Contains(unlisted, "closed to") {
		t.Errorf("with a token, a listed address reads %q and an unlisted one %q", listed, unlisted)
	}
	if _, err := outsider.try(t.Context(), nil, "TUSK_CREDENTIAL_FILE= hdfs cat /file"); err == nil || !strings.Contains(err.Error(), "needs a credential") {
		t.Errorf("without a credential: %v", err)
	}

	for _, m := range []*host{worker, master} {
		m.stop()
		m.start(m.line + " --tls off")
	}
	friend.awaitDoctor(4)
	overheard := n.tap(canary)
	friend.ok("TUSK_TLS=off mrjob jar wordcount /file /out; TUSK_TLS=off hdfs cat /file")
	if len(overheard()) == 0 || !strings.Contains(master.ok("cat "+n.Home+"/logs/m1.log"), "TLS is off") {
		t.Error("--tls off does not give plain text and a warning")
	}
}

// awaitDoctor waits until all the daemons of the deployment page are healthy.
func (n *network) awaitDoctor() (report string) { return n.hosts["ops"].awaitDoctor(14) }

// awaitDoctor waits until "tusk doctor", run on this machine, reports that many daemons and no
// problem.
func (m *host) awaitDoctor(daemons int) (report string) {
	m.t.Helper()
	m.await(func() (err error) {
		if report, err = m.try(m.t.Context(), nil, "tusk doctor"); err == nil && daemonsIn(report) != daemons {
			err = fmt.Errorf("some daemons are missing:\n%s", report)
		}
		return err
	})
	return report
}

// step matches a command behind its machines' prompt, or the config file.
var step = regexp.MustCompile("(?m)^([\\w,]+)\\$ (.*)$|^```ini\n((?s).*?)```")

// follow runs the commands of a page of the manual, each on the machines that its prompt names.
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
				m.start(line)
			case line == "tusk doctor":
				n.awaitDoctor()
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
		for i := int64(0); backoff.Sleep(ctx, 100*time.Millisecond) == nil; i++ {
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
