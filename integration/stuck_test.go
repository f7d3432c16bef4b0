package integration

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
)

// holdsOnly checks that "hdfs cat" prints the valid part of a file, and then fails.
func (c *cluster) holdsOnly(path string, valid []byte) {
	c.t.Helper()
	if got := c.run("hdfs cat " + path); got.Status != 1 || got.Stdout != string(valid) {
		c.t.Errorf("cat exited with %d after %d bytes, want 1 after %d: %s", got.Status, len(got.Stdout), len(valid), got.Stderr)
	}
}

func TestAnEditOfACorruptTailCostsOnlyThatTail(t *testing.T) {
	t.Parallel()
	for verb, edit := range map[string]string{"append": "hdfs appendToFile more /f", "truncate": "hdfs truncate 1900 /f"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			c := up(t, "--block-size 1KiB")
			data := gendata.Bytes(1, 2000)
			c.writeLocal("more", []byte("more"))
			c.put("/f", data)
			paths, err := c.nodes("datanode")[0].Replicas()
			check(t, err)
			c.flip(paths[1], 600)

			c.run(edit)
			c.holdsOnly("/f", data[:1536])
			files := c.client()
			c.await(func() error {
				if info, err := files.Stat(t.Context(), "/f"); err != nil || info.IsOpen() {
					return errors.Join(err, errors.New("the file is open"))
				}
				return nil
			})
			c.holdsOnly("/f", data[:1536])
			if h := c.fsck("/f"); h.Corrupt != 1 {
				t.Errorf("fsck says %+v", h)
			}

			c.refused("hdfs truncate 1500 /f", "truncate to 1024 bytes")
			c.ok("hdfs truncate 1024 /f")
			c.ok("hdfs appendToFile more /f")
			c.holds("/f", append(data[:1024:1024], "more"...))
			c.ok("hdfs fsck /f")
		})
	}
}

func TestAnOpenFileOutlivesItsLastPipeline(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 1KiB")
	data := gendata.Bytes(1, 1100)
	c.put("/f", data[:1024])
	c.ok("hdfs setrep 1 /f")
	c.awaitReplicas(1)
	lost := c.node("datanode", "worker1")
	if c.holders("/f")[0].Name == lost.Name {
		lost = c.node("datanode", "worker2")
	}
	cfg, err := c.Config()
	check(t, err)
	cfg.Node = lost.Name
	files, err := client.New(cfg)
	check(t, err)
	defer files.Close()
	w, err := files.Append(t.Context(), "/f")
	check(t, err)
	_, err = w.Write(data[1024:])
	check(t, errors.Join(err, w.Flush()))
	c.kill(lost)

	// Only the lost datanode knows that the file is longer.
	c.holdsOnly("/f", data[:1024])
	r, err := files.Open(t.Context(), "/f")
	check(t, err)
	defer r.Close()
	_, wholeErr := files.ReadFile(t.Context(), "/f")
	_, blocksErr := r.Blocks()
	_, endErr := r.Seek(0, io.SeekEnd)
	_, pastErr := r.ReadAt(make([]byte, 100), 1000)
	for i, err := range []error{wholeErr, blocksErr, endErr, pastErr} {
		if !errors.Is(err, client.ErrNoDatanodes) {
			t.Errorf("call %d took the recorded length for the file's: %v", i, err)
		}
	}

	w.Abort()
	got := c.run("hdfs fsck")
	for _, clue := range []string{"STUCK", lost.Addr, "truncating the file to 1024 bytes"} {
		if got.Status != 1 || !strings.Contains(got.Stdout, clue) {
			t.Fatalf("fsck does not say %q: %+v", clue, got)
		}
	}
	c.ok("hdfs truncate 1024 /f")
	c.holds("/f", data[:1024])
	c.ok("hdfs fsck")
}

func TestWithNoNamenodeTheErrorSaysHowToStartOne(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	c.kill(c.nodes("namenode")...)
	c.refused("hdfs ls /", "tusk up")
}
