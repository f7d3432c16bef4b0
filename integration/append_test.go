package integration

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
)

func appendTo(t *testing.T, files *client.Client, path string, data []byte) {
	t.Helper()
	w, err := files.Append(t.Context(), path)
	check(t, err)
	_, err = w.Write(data)
	check(t, err)
	check(t, w.Close())
}

func TestTwoClientsTakeTurnsToAppend(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3 --workers 3 --block-size 4KiB")
	clients := []*client.Client{c.client(), c.client()}
	c.ok("hdfs touchz /log")
	var want []byte
	for round := range 200 {
		data := gendata.Bytes(int64(round), round*37%700)
		appendTo(t, clients[round%2], "/log", data)
		want = append(want, data...)
	}
	c.holds("/log", want)
	if h := c.fsck("--verify /log"); !h.Healthy || len(h.Details[0].Blocks) != (len(want)+4095)/4096 {
		t.Errorf("fsck says %+v", h)
	}
}

func TestAppendWithOneOfThreeDatanodesStopped(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 3")
	c.put("/log", []byte("one\n"))
	c.kill(c.node("datanode", "worker2"))
	appendTo(t, c.client(), "/log", []byte("two\n"))
	c.holds("/log", []byte("one\ntwo\n"))

	// The node comes back with a replica that missed the append.
	c.ok("tusk up")
	c.awaitValidReplicas([]byte("one\ntwo\n"))
	c.awaitHealthy()
}

func TestSyncedBytesOutliveTheWriterAndEveryDaemon(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 3")
	files, doomed, synced := c.client(), c.client(), gendata.Bytes(1, 70_001)
	w, err := doomed.Create(t.Context(), "/wal", client.CreateOptions{})
	check(t, err)
	_, err = w.Write(synced)
	check(t, err)
	check(t, w.Sync())
	check(t, doomed.Close())
	w.Abort()

	c.kill(c.nodes("")...)
	c.ok("tusk up")
	c.holds("/wal", synced)
	check(t, files.Recover(t.Context(), "/wal"))
	appendTo(t, files, "/wal", []byte("more"))
	c.holds("/wal", append(synced, "more"...))
}

func TestTailFollowsAWriterThatOnlyFlushes(t *testing.T) {
	t.Parallel()
	c := up(t, "--block-size 512")
	w, err := c.client().Create(t.Context(), "/log", client.CreateOptions{})
	check(t, err)
	defer w.Abort()
	tail := c.Command(t.Context(), "hdfs", "tail", "-f", "-s", "10", "/log")
	out, err := tail.StdoutPipe()
	check(t, err)
	check(t, tail.Start())
	t.Cleanup(func() { _ = tail.Wait() })

	lines := bufio.NewReader(out)
	for i := range 10 {
		line := fmt.Sprintln(i, strings.Repeat("x", 150))
		_, err := w.Write([]byte(line))
		check(t, err)
		check(t, w.Flush())
		if got, err := lines.ReadString('\n'); got != line {
			t.Fatalf("tail printed %q (%v), want %q", got, err, line)
		}
	}
}
