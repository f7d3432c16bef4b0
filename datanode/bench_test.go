package datanode

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tusk/tusk/datanode/internal/vfs"
)

const blockSize = 128 << 20

func onRealDisks(b *testing.B, nodes int) *cluster {
	c := newCluster(b, 0)
	for range nodes {
		c.add(Config{Dirs: []string{b.TempDir()}}, vfs.OS{})
	}
	return c
}

// BenchmarkWrite puts blocks through three replicas, beside three plain synced
// copies of the same bytes.
func BenchmarkWrite(b *testing.B) {
	for name, size := range map[string]int{"128MiB": blockSize, "4KiB": 4 << 10} {
		data := sample(size)
		b.Run(name+"/pipeline", func(b *testing.B) {
			c := onRealDisks(b, 3)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				id := c.put(3, data).block.GetBlock().GetId()
				b.StopTimer()
				for _, n := range c.nodes {
					check(b, c.deleteReplica(n, n.target, id, tokenIndex))
				}
				b.StartTimer()
			}
		})
		b.Run(name+"/files", func(b *testing.B) {
			dir := b.TempDir()
			b.SetBytes(int64(size))
			for b.Loop() {
				var copies errgroup.Group
				for i := range 3 {
					f, err := os.Create(filepath.Join(dir, strconv.Itoa(i)))
					check(b, err)
					copies.Go(func() error {
						_, err := bytes.NewReader(data).WriteTo(f)
						return errors.Join(err, f.Sync(), f.Close())
					})
				}
				check(b, copies.Wait())
				b.StopTimer()
				for i := range 3 {
					check(b, os.Remove(filepath.Join(dir, strconv.Itoa(i))))
				}
				b.StartTimer()
			}
		})
	}
}

// BenchmarkRead reads and verifies a cached block, beside a plain read of a file.
func BenchmarkRead(b *testing.B) {
	data := sample(blockSize)
	b.Run("verified", func(b *testing.B) {
		c := onRealDisks(b, 1)
		block := c.put(1, data).block
		b.SetBytes(blockSize)
		b.ReportAllocs()
		buf := make([]byte, 512<<10) // as the client reads
		for b.Loop() {
			r, err := client.Read(b.Context(), c.nodes[0].Datanode, block, 0, blockSize)
			check(b, err)
			_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, buf)
			check(b, errors.Join(err, r.Close()))
		}
	})
	b.Run("file", func(b *testing.B) {
		file, buf := filepath.Join(b.TempDir(), "block"), make([]byte, 256<<10)
		check(b, os.WriteFile(file, data, 0o600))
		b.SetBytes(blockSize)
		for b.Loop() {
			f, err := os.Open(file)
			check(b, err)
			_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{f}, buf)
			check(b, errors.Join(err, f.Close()))
		}
	})
}
