// Package pipe carries messages between a JVM and the Go process that serves it. The JVM sends requests, and the Go
// process replies to those that expect it, in order. The other end is the Java class tusk.mapreduce.Pipe.
//
//	message: number of rows (4) | rows
//	row:     number of fields (4) | fields
//	field:   length (4) | UTF-8
//
// Numbers are big-endian. The first field of a request is its name. The first row of a reply is empty, or holds an
// error's message.
package pipe

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"

	"github.com/tusk/tusk/internal/base/errcode"
)

// Version is the version of the messages. It must equal Pipe.VERSION in Java.
const Version = 1

// maxRequest bounds the bytes of a request. The largest describes every split of a job.
const maxRequest = 256 << 20

// A Row is a list of fields. Its methods return a zero value for a field that is missing or malformed.
type Row []string

// Text returns field i.
func (r Row) Text(i int) string {
	if i >= len(r) {
		return ""
	}
	return r[i]
}

// Int returns field i as a number.
func (r Row) Int(i int) int64 {
	n, _ := strconv.ParseInt(r.Text(i), 10, 64)
	return n
}

// Bool reports whether field i is "true".
func (r Row) Bool(i int) bool { return r.Text(i) == "true" }

// Int formats a number as a field.
func Int[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// A Conn is the Go process's end of a connection. It is not safe for concurrent use.
type Conn struct {
	r *bufio.Reader
	w io.Writer
}

// New returns a Conn that reads requests from r, and writes replies to w.
func New(r io.Reader, w io.Writer) *Conn { return &Conn{bufio.NewReader(r), w} }

// Start starts a JVM, with the pipes of the returned Conn on its file descriptors 3 and 4. Calling closePipes makes a
// Read that is in progress return.
func Start(jvm *exec.Cmd) (_ *Conn, closePipes func(), _ error) {
	theirIn, replies, inErr := os.Pipe()
	requests, theirOut, outErr := os.Pipe()
	defer theirIn.Close()
	defer theirOut.Close()
	closePipes = func() { _, _ = requests.Close(), replies.Close() }
	err := cmp.Or(inErr, outErr)
	if err == nil {
		jvm.ExtraFiles = []*os.File{theirIn, theirOut}
		err = jvm.Start()
	}
	if err != nil {
		closePipes()
		return nil, nil, err
	}
	return New(requests, replies), closePipes, nil
}

// Read returns the rows of the next request, of which there is at least one. It returns io.EOF if the JVM has ended.
func (c *Conn) Read() ([]Row, error) {
	d := decoder{r: c.r, left: maxRequest}
	var rows []Row
	for n := d.number(); len(rows) < n && d.err == nil; {
		var row Row
		for n := d.number(); len(row) < n && d.err == nil; {
			row = append(row, string(d.bytes(d.number())))
		}
		rows = append(rows, row)
	}
	if d.err == nil && len(rows) == 0 {
		return nil, errcode.Invalid.Errorf("the JVM sent an empty request")
	}
	return rows, d.err
}

// A decoder reads one request. After an error it returns zero values.
type decoder struct {
	r    io.Reader
	left int
	err  error
}

func (d *decoder) bytes(n int) []byte {
	if d.left -= n; d.left < 0 && d.err == nil {
		d.err = errcode.Limit.Errorf("the JVM's request has over %d bytes; give the job fewer splits", maxRequest)
	}
	if d.err != nil {
		return nil
	}
	b := make([]byte, n)
	_, d.err = io.ReadFull(d.r, b)
	return b
}

func (d *decoder) number() int {
	if b := d.bytes(4); d.err == nil {
		return int(binary.BigEndian.Uint32(b))
	}
	return 0
}

// Reply answers the last request with rows or, if failure is not nil, with an IOException.
func (c *Conn) Reply(rows []Row, failure error) error {
	if rows = append([]Row{nil}, rows...); failure != nil {
		rows = []Row{{failure.Error()}}
	}
	b := binary.BigEndian.AppendUint32(nil, uint32(len(rows)))
	for _, row := range rows {
		b = binary.BigEndian.AppendUint32(b, uint32(len(row)))
		for _, field := range row {
			b = append(binary.BigEndian.AppendUint32(b, uint32(len(field))), field...)
		}
	}
	if _, err := c.w.Write(b); err != nil {
		return fmt.Errorf("reply to the JVM: %w", err)
	}
	return nil
}
