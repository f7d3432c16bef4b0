package integration

import (
	"fmt"
	"net"
	"strconv"
	"testing"
)

func TestAFixedPortIsKeptOrRefused(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 1")
	c.put("/a", []byte("kept"))
	port := strconv.Itoa(nextPortBase(t))
	c.refused("tusk up --port "+port, `run "tusk down"`)
	c.ok("tusk down")
	c.ok("tusk up --port " + port)
	c.prints(fmt.Sprintf("hdfs cat hdfs://localhost:%s/a", port), "kept")

	c.ok("tusk down")
	squatter, err := net.Listen("tcp", "127.0.0.1:"+port)
	check(t, err)
	defer squatter.Close()
	c.refused("tusk up", "cannot have the port of --port")
}

func TestLinkReplacesNoCommand(t *testing.T) {
	t.Parallel()
	c := newHome(t)
	c.prints("mkdir ours && tusk link ours && tusk link ours && ours/hadoop version | head -1 | cut -d' ' -f1", "Hadoop\n")
	c.says("mkdir theirs && echo real >theirs/hadoop && tusk link theirs", 1, "theirs/hadoop", "name another directory")
	c.prints("cat theirs/hadoop", "real\n")
}
