// Package metrics serves a daemon's metrics to Prometheus.
//
// Most of Tusk's metrics are values that a daemon keeps anyway, such as its number of replicas. The
// daemon reports those afresh for each scrape, by adding them to a Page. Every such metric's name gets
// the prefix "tusk_". A label's values must come from a fixed set, and never from users, so that the
// number of series is bounded.
package metrics

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const namespace = "tusk"

// Serve answers a scrape with Go's standard go_* and process_* metrics, and with those that report
// adds. Each scrape has a registry of its own, so report gets the request's context, and several
// daemons can run in one process.
func Serve(w http.ResponseWriter, r *http.Request, report func(context.Context, *Page)) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		pageCollector(func(p *Page) {
			reportProcess(p)
			report(r.Context(), p)
		}),
	)
	// One bad sample, such as a directory's name that is not UTF-8, must not cost the whole scrape.
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
}

// A pageCollector is an unchecked prometheus.Collector: it declares no metrics in advance, because
// a leader reports more of them than a follower does.
type pageCollector func(*Page)

func (pageCollector) Describe(chan<- *prometheus.Desc) {}

func (report pageCollector) Collect(samples chan<- prometheus.Metric) { report(&Page{samples}) }

// A Page receives the samples of one scrape.
type Page struct{ samples chan<- prometheus.Metric }

// A Family is one metric, to which samples with different labels can be added.
type Family struct {
	page       *Page
	name, help string
	kind       prometheus.ValueType
}

// Gauge returns a metric whose value may rise and fall.
func (p *Page) Gauge(name, help string) Family { return Family{p, name, help, prometheus.GaugeValue} }

// Counter returns a metric whose value only rises while the process runs. Its name ends in "_total".
func (p *Page) Counter(name, help string) Family {
	return Family{p, name, help, prometheus.CounterValue}
}

// A Label distinguishes the samples of a Family.
type Label struct{ Name, Value string }

// By returns the label name=value, for a sample that is broken down by name.
func By(name, value string) Label { return Label{name, value} }

// Float adds a sample with the given value and labels to the metric.
func (f Family) Float(value float64, labels ...Label) {
	byName := prometheus.Labels{}
	for _, l := range labels {
		byName[l.Name] = l.Value
	}
	desc := prometheus.NewDesc(prometheus.BuildFQName(namespace, "", f.name), f.help, nil, byName)
	sample, err := prometheus.NewConstMetric(desc, f.kind, value)
	if err != nil {
		sample = prometheus.NewInvalidMetric(desc, err)
	}
	f.page.samples <- sample
}

// Int adds a sample with an integer value to the metric.
func (f Family) Int(value int64, labels ...Label) { f.Float(float64(value), labels...) }

// Bool adds a sample to the metric: 1 for true, and 0 for false.
func (f Family) Bool(value bool, labels ...Label) {
	if value {
		f.Int(1, labels...)
	} else {
		f.Int(0, labels...)
	}
}
