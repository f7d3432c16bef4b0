package webhdfs

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// A hungNamenode reports each path that is opened on a channel, and never answers.
type hungNamenode struct {
	fspb.UnimplementedNamespaceServiceServer
	opened chan string
}

func (m hungNamenode) Locate(ctx context.Context, req *fspb.LocateRequest) (*fspb.LocateResponse, error) {
	select {
	case m.opened <- req.GetPath():
	case <-ctx.Done():
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestTransfersPastTheLimitWaitAndAreThenRefused(t *testing.T) {
	const limit = 128
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	namenode, server := hungNamenode{opened: make(chan string)}, rpc.NewServer("secret")
	fspb.RegisterNamespaceServiceServer(server, namenode)
	go func() { _ = server.Serve(l) }()
	defer server.Stop()
	files, err := NewFiles([]string{l.Addr().String()}, "secret", "")
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	h := &Handler{Gate: openGate, Ops: files.Ops(), Log: slog.New(slog.DiscardHandler)}
	ask := func(ctx context.Context, method, target string) string {
		r, w := httptest.NewRequestWithContext(ctx, method, Prefix+target+"&user.name=ann", nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:1"
		h.ServeHTTP(w, r)
		return w.Body.String()
	}

	var readers sync.WaitGroup
	defer readers.Wait()
	reading, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	ended := make(chan string, limit)
	for i := range limit {
		readers.Go(func() { ended <- ask(reading, http.MethodGet, fmt.Sprintf("/%d?op=OPEN", i)) })
	}
	for open := map[string]bool{}; len(open) < limit; {
		select {
		case path := <-namenode.opened:
			open[path] = true
		case answer := <-ended:
			t.Fatalf("with %d under way, one ended: %s", len(open), answer)
		}
	}

	const oneMore = "/a?op=CREATE&createflag=append" // fails without a namenode call, once it gets a slot
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		answer := ask(t.Context(), http.MethodPut, oneMore)
		if time.Since(start) != 30*time.Second || !strings.Contains(answer, "limit of 128") || !strings.Contains(answer, "RetriableException") {
			t.Errorf("after %v: %s", time.Since(start), answer)
		}
	})
	readers.Go(hangUp)
	if answer := ask(t.Context(), http.MethodPut, oneMore); !strings.Contains(answer, "use APPEND") {
		t.Errorf("as the others left: %s", answer)
	}
}
