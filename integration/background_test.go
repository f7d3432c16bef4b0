package integration

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
)

// A background is a command that runs while the test goes on, with its standard input still open.
type background struct {
	c      *cluster
	proc   *os.Process
	wait   func() error
	input  io.WriteCloser
	stderr bytes.Buffer
}

func (c *cluster) start(program string, args ...string) *background {
	c.t.Helper()
	cmd := c.Command(c.t.Context(), program, args...)
	input, err := cmd.StdinPipe()
	check(c.t, err)
	b := &background{c: c, input: input, wait: sync.OnceValue(cmd.Wait)}
	cmd.Stderr = &b.stderr
	check(c.t, cmd.Start())
	b.proc = cmd.Process
	c.t.Cleanup(func() { _ = b.wait() })
	return b
}

// startPut starts a put of standard input.
func (c *cluster) startPut(path string, flags ...string) *background {
	c.t.Helper()
	return c.start("hdfs", append(append([]string{"put"}, flags...), "-", path)...)
}

func (b *background) send(data []byte) {
	b.c.t.Helper()
	if _, err := b.input.Write(data); err != nil {
		b.c.t.Fatal(err, b.finish())
	}
}

// finish ends the input, and returns how the command ended.
func (b *background) finish() error {
	_ = b.input.Close()
	if err := b.wait(); err != nil {
		return fmt.Errorf("%w: %s", err, &b.stderr)
	}
	return nil
}
