package webhdfs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/hadoop/compat"
)

// recheckInterval is how often the token of a request that is still under way is checked again.
const recheckInterval = 2 * time.Second

// serveWhileValid serves op, and ends it early if check finds that the request's token is no longer valid. A check
// that gets no answer ends nothing, so a transfer outlasts an election.
func (h *Handler) serveWhileValid(
	ctx context.Context, check func(context.Context) error, op Op, resp *Response, req *Request,
) error {
	watching, stopWatching := context.WithCancel(ctx)
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ticks := time.Tick(cmp.Or(h.recheck, recheckInterval)); ; {
			select {
			case <-watching.Done():
				return
			case <-ticks:
			}
			if e, ok := errors.AsType[*compat.Exception](check(watching)); ok && e.Class == compat.InvalidToken {
				resp.revoked.Store(e)
				stopServing()
				// The deadlines interrupt a read or a write that is waiting for the client.
				control := http.NewResponseController(resp.w.ResponseWriter)
				_, _ = control.SetReadDeadline(time.Now()), control.SetWriteDeadline(time.Now())
			}
		}
	})
	req.body = revocableBody{req.body, resp}
	err := func() error {
		defer watcher.Wait()
		defer stopWatching()
		return op.Serve(serving, resp, req)
	}()
	if e := resp.revoked.Swap(nil); e != nil && err != nil {
		return e
	}
	return err
}

// A revocableBody is a request's body that fails once the request's token has been revoked.
type revocableBody struct {
	body io.Reader
	resp *Response
}

func (b revocableBody) Read(p []byte) (int, error) {
	if e := b.resp.revoked.Load(); e != nil {
		return 0, e
	}
	return b.body.Read(p)
}
