package metrics

import (
	"cmp"
	"context"
	"path"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
)

// durationBuckets are the histogram's upper bounds, in seconds. They start low enough to resolve a
// stat, which takes tens of microseconds. Users' queries name bounds, so none is ever removed.
var durationBuckets = []float64{
	0.00001, 0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10,
}

// Calls counts and times the gRPC calls that a daemon serves. The zero value is ready to use, and is
// safe for concurrent use.
type Calls struct {
	once      sync.Once
	counts    *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func (c *Calls) init() {
	c.counts = prometheus.NewCounterVec(prometheus.CounterOpts{
		Namespace: namespace, Name: "calls_total", Help: "Calls served, by method and result.",
	}, []string{"method", "result"})
	c.durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Namespace: namespace, Name: "call_duration_seconds", Help: "How long calls took, by method.",
		Buckets: durationBuckets,
	}, []string{"method"})
}

// Intercept is a grpc.UnaryServerInterceptor that records each call.
func (c *Calls) Intercept(
	ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	start := time.Now()
	resp, err := handle(ctx, req)
	c.record(path.Base(info.FullMethod), errcode.KindOf(err), time.Since(start))
	return resp, err
}

func (c *Calls) record(method string, result errcode.Kind, took time.Duration) {
	c.once.Do(c.init)
	c.counts.WithLabelValues(method, cmp.Or(string(result), "OK")).Inc()
	c.durations.WithLabelValues(method).Observe(took.Seconds())
}

// Report adds the counts and durations of all calls so far to p.
func (c *Calls) Report(p *Page) {
	c.once.Do(c.init)
	c.counts.Collect(p.samples)
	c.durations.Collect(p.samples)
}
