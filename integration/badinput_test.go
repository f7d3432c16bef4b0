package integration

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
)

func TestBadInputGetsOneClearLine(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	c.writeLocal("input.txt", []byte(bears))
	c.ok("hdfs put input.txt /")

	c.refused("hdfs put missing.txt /", "missing.txt", "No such file")
	c.refused("hdfs put input.txt /", "/input.txt", "File exists")
	c.refused("hdfs get /missing .", "/missing", "No such file")
	c.refused("hdfs get /input.txt .", "input.txt", "File exists")
	c.refused("hdfs put input.txt /a:b", "/a:b", "Spark")
	c.refused("hdfs mkdir /"+strings.Repeat("n", 256), "255")
	c.refused("hdfs mkdir -p "+strings.Repeat("/d", 1001), "1000")
	c.refused("mrjob jar wordcount /missing /out", "/missing")
}

func TestAMistakeStartsNoCluster(t *testing.T) {
	t.Parallel()
	c := newHome(t)
	c.refused("hdfs put -force a /", "-force")
	c.refused("hdfs lss /", "lss", "ls")
	c.refused("hdfs put missing.txt /", "missing.txt")
	c.refused("hdfs put -D dfs.blocksize=1000 - /a", "512")
	c.refused("mrjob jar wordcont /in /out", "wordcont", "wordcount")
	c.refused("mrjob jar wordcount --overwrit /in /out", "--overwrit")
	c.refused("mrjob jar wordcount -D mapreduce.job.reduces=x /in /out", "mapreduce.job.reduces")
	c.refused("tusk up --worker 3", "--worker")
	c.refused("tusk up --workers 0", "--workers")
	c.refused("tusk up --block-size 1000", "512")
	c.refused("tusk statsu", "statsu", "status")
	c.refused("tusk demo missing.txt", "missing.txt")
	c.ok("tusk status")
	c.ok("tusk down")
	if _, err := os.Stat(c.Home); err == nil {
		t.Error("a home was made")
	}
}

func TestANamedClusterThatIsDownIsAnError(t *testing.T) {
	t.Parallel()
	// The listener keeps other tests from taking the port, and closes every connection that it
	// accepts.
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_ = conn.Close()
		}
	}()
	addr := l.Addr().String()

	for name, how := range map[string]struct{ env, line string }{
		"variable": {"TUSK_NAMENODES=" + addr, "mrjob jar wordcount /in /out"},
		"uri":      {"", "hdfs ls hdfs://" + addr + "/ /other"},
		"flag":     {"", "hdfs dfs -fs hdfs://" + addr + " -ls /"},
		"conf":     {"HADOOP_CONF_DIR=.", "hadoop fs -ls /"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newHome(t)
			c.writeLocal("core-site.xml", fmt.Appendf(nil, "<configuration><property><name>fs.defaultFS</name><value>hdfs://%s</value></property></configuration>", addr))
			if how.env != "" {
				c.Env = append(c.Env, how.env)
			}
			c.refused(how.line, addr)
			if nodes := c.nodes(""); len(nodes) > 0 {
				t.Errorf("a local cluster was started: %v", nodes)
			}
		})
	}
}

func TestAWrongCredentialIsRefused(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	c.writeLocal("wrong", []byte("not-the-credential\n"))
	c.Env = append(c.Env, "TUSK_CREDENTIAL_FILE=wrong", "TUSK_NAMENODES="+c.nodes("namenode")[0].Addr)
	c.refused("hdfs ls /", "credential")
	c.refused("mrjob jar wordcount /in /out", "credential")
}

func TestAnInterruptedPutLeavesTheNameAlone(t *testing.T) {
	t.Parallel()
	c := up(t, "--block-size 64KiB")
	c.put("/old", []byte(bears))
	interrupt := func(sig syscall.Signal, path string, flags ...string) {
		put := c.startPut(path, flags...)
		put.send(gendata.Bytes(1, 2<<20)) // more than the pipe and the buffers hold
		check(t, put.proc.Signal(sig))
		if put.wait() == nil {
			t.Fatalf("put succeeded despite %v", sig)
		}
	}

	interrupt(syscall.SIGINT, "/new")
	interrupt(syscall.SIGTERM, "/old", "-f")
	interrupt(syscall.SIGINT, "/new", "-f", "-d")
	interrupt(syscall.SIGINT, "/old", "-f", "-d")
	c.holds("/old", []byte(bears))
	if got := c.ok("hdfs ls -C /").Stdout; got != "/old\n" {
		t.Errorf("the interrupted puts left:\n%s", got)
	}

	interrupt(syscall.SIGKILL, "/new")
	interrupt(syscall.SIGKILL, "/old", "-f")
	c.refused("hdfs cat /new", "No such file")
	c.holds("/old", []byte(bears))

	// The temporary files of the killed puts are still open. The namenode removes them when their
	// leases end.
	c.writeLocal("next", []byte("next"))
	c.ok("hdfs put next /new")
	c.ok("hdfs put -f next /old")
	c.holds("/new", []byte("next"))
	c.holds("/old", []byte("next"))
	for info, err := range c.client().List(t.Context(), "/") {
		if check(t, err); info.IsOpen() != strings.HasSuffix(info.Name(), "._COPYING_") {
			t.Errorf("%s is open: %v", info.Path(), info.IsOpen())
		}
	}
}
