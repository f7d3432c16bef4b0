package httpserver

import (
	"io"
	"net/http"
	"time"
)

// StallTimeout is how long a client has to send a whole request, or to read a whole response. A
// handler that transfers more data than fits in that time uses a Watchdog.
const StallTimeout = time.Minute

// A Watchdog lets an HTTP upload or download take any time, so long as its bytes keep moving. It
// renews the connection's deadline before each read and write.
type Watchdog struct {
	http.ResponseWriter
	// Timeout is the longest that one read or write may take.
	Timeout time.Duration
}

// Write renews the write deadline, and sends part of the response.
func (w Watchdog) Write(p []byte) (int, error) {
	w.ExpectWrite()
	return w.ResponseWriter.Write(p)
}

// ExpectWrite renews the write deadline. Call it before net/http writes something that does not
// pass through Write, such as the headers or the end of the response.
func (w Watchdog) ExpectWrite() {
	// If the deadline cannot be set, the connection is broken and the write fails too.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.Timeout))
}

// Watch returns a reader of the request's body that renews the read deadline before each read.
func (w Watchdog) Watch(body io.Reader) io.Reader {
	b := watchedBody{body, w}
	b.expectRead() // net/http drains the body if the handler never reads it
	return b
}

type watchedBody struct {
	body  io.Reader
	watch Watchdog
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.expectRead()
	return b.body.Read(p)
}

func (b watchedBody) expectRead() {
	// If the deadline cannot be set, the connection is broken and the read fails too.
	_ = http.NewResponseController(b.watch.ResponseWriter).SetReadDeadline(time.Now().Add(b.watch.Timeout))
}
