package datatransfer

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
)

const (
	// DefaultTimeout is the longest silence that is borne from a datanode.
	DefaultTimeout = 6 * time.Second
	// StallTimeout is how long a peer may leave a transfer standing, by sending
	// or taking nothing. Hadoop's idle writers send a heartbeat every 30 s.
	StallTimeout = 3 * time.Minute

	version    = 28
	maxMessage = 128 << 10
)

// An Op is what a request asks for.
type Op byte

// The operations that Tusk offers.
const (
	OpWrite    Op = 80
	OpRead     Op = 81
	OpChecksum Op = 85
	OpCopy     Op = 86
)

// A Conn is either end of a connection. One goroutine at a time may read from
// it. Writes may overlap, and each is sent whole.
type Conn struct {
	socket  net.Conn
	release func() bool
	ended   atomic.Bool // the socket is closed, or another Conn's to use
	addr    string      // that was dialled
	in      *bufio.Reader
	timeout time.Duration
}

// NewConn returns a Conn that owns socket, and closes it when ctx ends. A read
// fails after timeout of silence.
func NewConn(ctx context.Context, socket net.Conn, timeout time.Duration) *Conn {
	c := &Conn{socket: socket, timeout: timeout}
	c.in = bufio.NewReader(patientReader{c})
	c.release = context.AfterFunc(ctx, func() { _ = socket.Close() })
	return c
}

// Close ends the connection, and any call that is blocked on it.
func (c *Conn) Close() {
	c.release()
	if !c.ended.Swap(true) {
		_ = c.socket.Close()
	}
}

var errSilent = errcode.Unavailable.Errorf("silent")

// patientReader reads from the socket, within the connection's timeout.
type patientReader struct{ *Conn }

func (r patientReader) Read(p []byte) (int, error) {
	// The second wait is for when this process was the one that stood still:
	// it wakes up past its deadline, with the peer's bytes waiting.
	for _, wait := range [...]time.Duration{r.timeout, r.timeout / 8} {
		_ = r.socket.SetReadDeadline(time.Now().Add(wait)) // Read fails too if this does
		if n, err := r.socket.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
	}
	return 0, fmt.Errorf("%w for %s", errSilent, r.timeout)
}

// readFull fills p from the middle of a transfer, where no end is expected.
func (c *Conn) readFull(p []byte) error {
	_, err := io.ReadFull(c.in, p)
	return hungUp(err)
}

// hungUp keeps the end of a connection from passing for the end of the data.
func hungUp(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errcode.Unavailable.Errorf("the connection was closed")
	}
	return err
}

// Drain discards what the peer sends until the connection ends. Closing with
// input unread resets the connection, which can destroy what was last sent.
func (c *Conn) Drain() { _, _ = io.Copy(io.Discard, patientReader{c}) }

// Socket returns the bare connection, which sendfile needs, for one write.
func (c *Conn) Socket() io.Writer {
	_ = c.socket.SetWriteDeadline(time.Now().Add(StallTimeout)) // Write fails too if this does
	return c.socket
}

// Send writes one or more whole frames. After a failure, what the peer had sent
// can still be read, and may give the reason.
func (c *Conn) Send(frames []byte) error {
	_, err := c.Socket().Write(frames)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.Close()
	}
	return err
}

// SendMessage writes m behind its length.
func (c *Conn) SendMessage(m proto.Message) error { return c.sendAfter(nil, m) }

// SendRequest starts an operation.
func (c *Conn) SendRequest(op Op, m proto.Message) error {
	return c.sendAfter([]byte{version >> 8, version & 0xff, byte(op)}, m)
}

func (c *Conn) sendAfter(prefix []byte, m proto.Message) error {
	frame, err := proto.MarshalOptions{}.MarshalAppend(binary.AppendUvarint(prefix, uint64(proto.Size(m))), m)
	if err != nil {
		return err
	}
	return c.Send(frame)
}

// ReadOp reads the start of a request, whose message comes next.
func (c *Conn) ReadOp() (Op, error) {
	var b [3]byte
	if err := c.readFull(b[:]); err != nil {
		return 0, err
	}
	if v := binary.BigEndian.Uint16(b[:]); v != version {
		return 0, errcode.Unsupported.Errorf("data transfer version %d is not supported; use a client that speaks version %d", v, version)
	}
	return Op(b[2]), nil
}

// ReadMessage reads the next message into m.
func (c *Conn) ReadMessage(m proto.Message) error {
	err := protodelim.UnmarshalOptions{MaxSize: maxMessage}.UnmarshalFrom(c.in, m)
	if big, ok := errors.AsType[*protodelim.SizeTooLargeError](err); ok {
		return errcode.Limit.Errorf("a message of %d bytes is past the limit of %d", big.Size, maxMessage)
	}
	if errors.Is(err, proto.Error) {
		return errcode.Invalid.Errorf("malformed message: %v", err)
	}
	return hungUp(err)
}
