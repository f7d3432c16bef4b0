package metrics

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
)

// bounds are the upper bounds of the histogram's buckets, in seconds.
var bounds = [...]float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10}

// Calls counts and times the calls that a daemon serves. The zero value is ready,
// and it is safe for concurrent use.
type Calls struct {
	mu      sync.Mutex
	methods map[string]*method // only those of a mounted service get this far
}

type method struct {
	results map[errcode.Kind]int64
	buckets [len(bounds) + 1]int64
	total   time.Duration
}

// Intercept is a grpc.UnaryServerInterceptor.
func (c *Calls) Intercept(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	start := time.Now()
	resp, err := handle(ctx, req)
	c.record(path.Base(info.FullMethod), errcode.KindOf(err), time.Since(start))
	return resp, err
}

func (c *Calls) record(name string, result errcode.Kind, took time.Duration) {
	bucket, _ := slices.BinarySearch(bounds[:], took.Seconds())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.methods == nil {
		c.methods = map[string]*method{}
	}
	m := c.methods[name]
	if m == nil {
		m = &method{results: map[errcode.Kind]int64{}}
		c.methods[name] = m
	}
	m.results[result]++
	m.buckets[bucket]++
	m.total += took
}

// Report adds the calls so far to p.
func (c *Calls) Report(p *Page) {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := slices.Sorted(maps.Keys(c.methods))
	calls := p.Counter("calls_total", "Calls served, by method and result.")
	for _, name := range names {
		results := c.methods[name].results
		for _, kind := range slices.Sorted(maps.Keys(results)) {
			calls.Int(results[kind], By("method", name), By("result", cmp.Or(string(kind), "OK")))
		}
	}
	times := p.begin("call_duration_seconds", "histogram", "How long calls took, by method.")
	for _, name := range names {
		m, label := c.methods[name], By("method", name)
		var count int64
		for i, n := range m.buckets {
			le := "+Inf"
			if i < len(bounds) {
				le = strconv.FormatFloat(bounds[i], 'f', -1, 64)
			}
			count += n
			times.suffixed("_bucket").Int(count, label, By("le", le))
		}
		times.suffixed("_sum").Float(m.total.Seconds(), label)
		times.suffixed("_count").Int(count, label)
	}
}
