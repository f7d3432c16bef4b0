package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
)

// foreground runs a daemon's command until stop is called or the test ends. The command must then
// exit with status 0. Its log goes to the directory that inspectLogs reads.
func (c *cluster) foreground(name string, cmd *exec.Cmd) (stop func()) {
	c.t.Helper()
	logs := filepath.Join(c.Home, "logs")
	check(c.t, os.MkdirAll(logs, 0o700))
	log, err := os.OpenFile(filepath.Join(logs, name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	check(c.t, err)
	defer log.Close()
	cmd.Stderr = log
	// A second signal would cut the graceful shutdown short.
	cmd.Cancel = sync.OnceValue(func() error { return cmd.Process.Signal(syscall.SIGTERM) })
	check(c.t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Cancel()
		if _ = cmd.Wait(); !cmd.ProcessState.Success() {
			c.t.Errorf("%s ended with %v", name, cmd.ProcessState)
		}
	})
	c.t.Cleanup(stop)
	return stop
}

// daemon runs tusk in the foreground, with arguments that contain no spaces.
func (c *cluster) daemon(format string, args ...any) (stop func()) {
	c.t.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	return c.foreground(words[0], c.Command(c.t.Context(), "tusk", words...))
}

// with returns the same cluster, with more environment variables for its commands.
func (c *cluster) with(env ...string) *cluster {
	r := *c.Rig
	r.Env = append(slices.Clip(r.Env), env...)
	return &cluster{&r, c.t}
}

// daemonsIn counts the rows of the table that the doctor's report starts with.
func daemonsIn(report string) int {
	table, _, _ := strings.Cut(report, "\n\n")
	return strings.Count(table, "\n")
}

// awaitDoctor waits until "tusk doctor" reports that many daemons and no problem.
func (c *cluster) awaitDoctor(daemons int) (report string) {
	c.t.Helper()
	c.await(func() error {
		result := c.run("tusk doctor")
		if report = result.Stdout; result.Status != 0 || daemonsIn(report) != daemons {
			return fmt.Errorf("want %d healthy daemons:\n%s%s", daemons, report, result.Stderr)
		}
		return nil
	})
	return report
}

func TestDaemonsRunInTheForeground(t *testing.T) {
	t.Parallel()
	c, port := newHome(t), nextPortBase(t)
	c.Env = append(c.Env, fmt.Sprint("TUSK_NAMENODES=127.0.0.1:", port+6))
	c.ok("tusk init " + c.Home)
	for i, role := range []string{"tasktracker", "datanode", "jobtracker", "namenode --bootstrap"} {
		c.daemon("%s --listen 127.0.0.1:%d --http 127.0.0.1:%d", role, port+2*i, port+2*i+1)
	}
	c.awaitDoctor(4)
	c.put("/bears", []byte(bears))
	c.ok("mrjob jar wordcount /bears /out")
	c.holds("/out/part-r-00000", []byte(bearCounts))
}

func TestAWorkerKeepsItsReplicasAtANewAddress(t *testing.T) {
	t.Parallel()
	c, port := newHome(t), nextPortBase(t)
	c.ok("tusk init keys")
	c.writeLocal("tusk.conf", fmt.Appendf(nil, "\uFEFF# all machines\r\nnamenodes = localhost:%d\r\ncredential-file = keys/credential\r\nrack = /file\r\nname = file\r\n", port))
	c.Env = append(c.Env, "TUSK_CONFIG=tusk.conf", "TUSK_NAME=env")
	stopWorker := c.daemon("worker --dir a,b --port-base %d", port+10)
	c.daemon("master --bootstrap --name flag --port-base %d --advertise localhost", port)
	report := c.awaitDoctor(4)
	for _, want := range []string{fmt.Sprint("flag namenode localhost:", port), fmt.Sprint("env tasktracker 127.0.0.1:", port+12)} {
		if !strings.Contains(strings.Join(strings.Fields(report), " "), want) {
			t.Errorf("no %q in:\n%s", want, report)
		}
	}
	data := gendata.Bytes(1, 100_000)
	c.put("/file", data)

	stopWorker()
	c.await(func() error {
		result := c.run("tusk doctor")
		for _, want := range []string{"datanode env: 127.0.0.1", "cannot be reached", "no tasktracker has joined", "no replica on a live datanode: 1"} {
			if result.Status != 1 || !strings.Contains(result.Stdout, want) {
				return fmt.Errorf("without its worker, the doctor exits with %d, and does not say %q:\n%s", result.Status, want, result.Stdout)
			}
		}
		return nil
	})

	c.daemon("worker --dir a --dir b --port-base %d --advertise localhost", port+20)
	if report := c.awaitDoctor(4); !strings.Contains(report, fmt.Sprint("localhost:", port+20)) {
		t.Errorf("the datanode has not moved:\n%s", report)
	}
	c.holds("/file", data)
	if racks := c.ok("hdfs dfsadmin -report").Stdout; !strings.Contains(racks, "/file") {
		t.Errorf("the config file's rack is not in:\n%s", racks)
	}
}

func TestAWorkerOutlastsAnotherClusterAtTheJobtrackersAddress(t *testing.T) {
	t.Parallel()
	c, port := newHome(t), nextPortBase(t)
	c.Env = append(c.Env, "TUSK_TLS=always", fmt.Sprint("TUSK_NAMENODES=127.0.0.1:", port))
	c.ok("tusk init " + c.Home)
	c.ok("tusk init other")
	c.daemon("namenode --bootstrap --port-base %d", port)
	stopJobtracker := c.daemon("jobtracker --port-base %d", port+2)
	c.daemon("worker --port-base %d", port+10)
	c.awaitDoctor(4)

	stopJobtracker()
	c.daemon("namenode --bootstrap --dir other/names --credential-file other/credential --namenodes 127.0.0.1:%d --port-base %[1]d", port+2)
	c.await(func() error {
		if log, _ := os.ReadFile(filepath.Join(c.Home, "logs", "worker.log")); !strings.Contains(string(log), "wrong secret") {
			return fmt.Errorf("the worker has not reached the other cluster:\n%s", log)
		}
		return nil
	})
	c.daemon("jobtracker --port-base %d", port+4)
	c.awaitDoctor(4)
}

func TestBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	c, port := newHome(t), nextPortBase(t)
	c.ok("tusk init " + c.Home)
	c.writeLocal("typo.conf", []byte("rack = /a\nnamenode = m1\n"))
	c.writeLocal("value.conf", []byte("slots = many\n"))
	c.writeLocal("short", []byte("hunter2\n"))
	c.refused("tusk worker --config typo.conf", "typo.conf:2", `unknown key "namenode"`)
	c.with("TUSK_CONFIG=typo.conf").refused("hdfs ls /", "typo.conf:2")
	c.refused("tusk worker --config value.conf", "value.conf:1", "slots")
	c.refused("tusk worker --config absent.conf", "absent.conf")
	c.with("TUSK_RESERVE=lots").refused("tusk datanode", "TUSK_RESERVE")
	c.refused("tusk master --tls no", "--tls", "off")
	c.refused("tusk master --listen 127.0.0.1:1", "--port-base")
	c.refused("tusk worker --namenodes m1.invalid", "loopback", "--listen")
	c.refused(fmt.Sprint("tusk worker --listen 0.0.0.0 --credential-file short --port-base ", port), "too short", "tusk init")
}
