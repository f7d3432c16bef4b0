package namenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/backoff"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/base/faulttest"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// There are few names, so that clients collide.
var (
	directories = []string{"/a", "/b"}
	files       = []string{"/a/x", "/a/y", "/b/x", "/b/y"}
)

// A history is the calls that clients have made below one root.
type history struct {
	t     *testing.T
	root  string
	begun time.Time

	writers, changes atomic.Int64

	mu  sync.Mutex
	ops []porcupine.Operation
}

// do makes a call, and records it unless run says that it had no outcome.
func (h *history) do(actor int, c call, run func() (found string, err error)) error {
	start := time.Since(h.begun)
	found, err := run()
	if errors.Is(err, errUnanswered) {
		return err
	}
	op := porcupine.Operation{
		ClientId: actor, Input: c, Call: int64(start),
		Output: answer{errcode.KindOf(err), found}, Return: int64(time.Since(h.begun)),
	}
	if kind := errcode.KindOf(err); err != nil && kind != errcode.NotFound && kind != errcode.Exists && kind != errcode.Leased && kind != errcode.NotEmpty {
		h.t.Errorf("%v failed, though most namenodes were up: %v", c, err)
	} else if err == nil && c.verb != stat && c.verb != list {
		h.changes.Add(1)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ops = append(h.ops, op)
	return err
}

var errUnanswered = errors.New("the read was not answered")

// act makes one random call, or the two that write a file.
func (h *history) act(actor int, rng *rand.Rand, fs *client.Client, namespace fspb.NamespaceServiceClient) {
	ctx, names := h.t.Context(), faulttest.Pick(rng, directories, files, files, files)
	order := rng.Perm(len(names))
	c := call{verb: faulttest.Pick(rng, create, create, reopen, reopen, reopen, rename, rename, remove, stat, stat), path: names[order[0]], to: names[order[1]]}
	if len(names) == len(directories) {
		c.verb = faulttest.Pick(rng, mkdir, mkdir, mkdir, rename, remove, list, list, list)
	} else if c.verb == create || c.verb == reopen {
		c.writer = int(h.writers.Add(1))
	}
	var w *client.Writer
	_ = h.do(actor, c, func() (found string, err error) {
		switch name := h.root + c.path; c.verb {
		case mkdir:
			err = fs.Mkdir(ctx, name, 0o755)
		case create:
			w, err = fs.Create(ctx, name, client.CreateOptions{})
		case reopen:
			w, err = fs.Append(ctx, name)
		case rename:
			err = fs.Rename(ctx, name, h.root+c.to)
		default:
			return h.ask(rpc.WithUser(ctx, superuser), namespace, c)
		}
		return "", err
	})
	if w != nil {
		_ = h.do(actor, call{verb: finish, writer: c.writer}, func() (string, error) {
			_, err := io.WriteString(w, dataOf(c.writer))
			if err = cmp.Or(err, w.Close()); errors.Is(err, errcode.LeaseLost) {
				err = errcode.NotFound // the model checks that the file is gone
			}
			return "", err
		})
	}
}

func (h *history) ask(ctx context.Context, namespace fspb.NamespaceServiceClient, c call) (found string, err error) {
	switch name := h.root + c.path; c.verb {
	case remove:
		_, err = namespace.Delete(ctx, &fspb.DeleteRequest{Path: name, Recursive: true})
	case stat:
		var resp *fspb.StatResponse
		if resp, err = namespace.Stat(ctx, &fspb.StatRequest{Path: name}); err == nil {
			found = describe(resp.Status.IsDir, resp.Status.Open, resp.Status.Length)
		}
	default:
		var resp *fspb.ListResponse
		resp, err = namespace.List(ctx, &fspb.ListRequest{Path: name})
		for _, e := range resp.GetEntries() {
			found += fmt.Sprint(e.Name, "=", describe(e.IsDir, e.Open, e.Length), " ")
		}
	}
	return found, err
}

// listRepeatedly lists a directory on one namenode, whether or not it leads. Each call has a short
// timeout, so that a namenode that wakes from a pause finds a new read waiting.
func (h *history) listRepeatedly(actor int, rng *rand.Rand, namespace fspb.NamespaceServiceClient) {
	ctx, cancel := context.WithTimeout(rpc.WithUser(h.t.Context(), superuser), 200*time.Millisecond)
	defer cancel()
	c := call{verb: list, path: faulttest.Pick(rng, directories...)}
	_ = h.do(actor, c, func() (string, error) {
		found, err := h.ask(ctx, namespace, c)
		if err != nil && !errors.Is(err, errcode.NotFound) {
			err = errUnanswered
		}
		return found, err
	})
	_ = backoff.Sleep(ctx, 5*time.Millisecond)
}

// readBack ends a history with the bytes of every file.
func (h *history) readBack(fs *client.Client) {
	for _, name := range files {
		_ = h.do(0, call{verb: readAll, path: name}, func() (string, error) {
			data, err := fs.ReadFile(h.t.Context(), h.root+name)
			return string(data), err
		})
	}
}

// check fails the test unless the history is linearizable: some order of the calls, each placed
// between its start and its end, must explain every answer.
func (h *history) check(dir string) {
	result, info := porcupine.CheckOperationsVerbose(namespaceModel, h.ops, 10*timeout)
	if result == porcupine.Ok {
		return
	}
	page := filepath.Join(dir, "history.html")
	h.t.Errorf("the check of %d calls gave %s; see %s", len(h.ops), result, page)
	if err := porcupine.VisualizePath(namespaceModel, info, page); err != nil {
		h.t.Error(err)
	}
}
