package httpserver

import (
	"io"
	"net/http"
	"time"
)

// StallTimeout is how long a peer has to send a request or take its answer. A
// handler that carries more uses a Watchdog.
const StallTimeout = time.Minute

// A Watchdog lets an exchange take any time, so long as its bytes keep moving.
type Watchdog struct {
	http.ResponseWriter
	// Timeout is the longest that one read or write may take.
	Timeout time.Duration
}

// Write sends part of the answer.
func (w Watchdog) Write(p []byte) (int, error) {
	w.ExpectWrite()
	return w.ResponseWriter.Write(p)
}

// ExpectWrite gives the peer a fresh Timeout to take what the server sends by itself.
func (w Watchdog) ExpectWrite() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.Timeout)) // a write fails too if this does
}

// Watch returns a reader of the request's body.
func (w Watchdog) Watch(body io.Reader) io.Reader {
	b := watchedBody{body, w}
	b.expectRead() // the server reads a body that nobody else does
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
	_ = http.NewResponseController(b.watch.ResponseWriter).SetReadDeadline(time.Now().Add(b.watch.Timeout)) // a read fails too if this does
}
