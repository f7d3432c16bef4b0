// Package metrics writes Prometheus's text format.
//
// There is no registry: a daemon describes itself afresh for each scrape, from
// what it keeps anyway. So the package costs a task's process nothing at start.
// Every name gets the prefix "tusk_". A label's values must come from a fixed set,
// and never from users.
package metrics

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
)

// ContentType is the media type of a Page.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

const prefix = "tusk_"

// A Page is the answer to one scrape. The zero value is empty.
type Page struct{ text bytes.Buffer }

// Bytes returns what has been added.
func (p *Page) Bytes() []byte { return p.text.Bytes() }

// A Family is a metric whose samples are being added. They must all be added
// before the next Family is begun.
type Family struct {
	page *Page
	name string
}

// Gauge begins a metric that rises and falls.
func (p *Page) Gauge(name, help string) Family { return p.begin(name, "gauge", help) }

// Counter begins a metric that only rises while the process lasts. Its name ends
// in "_total".
func (p *Page) Counter(name, help string) Family { return p.begin(name, "counter", help) }

func (p *Page) begin(name, kind, help string) Family {
	fmt.Fprintf(&p.text, "# HELP %s%s %s\n# TYPE %[1]s%[2]s %[4]s\n", prefix, name, help, kind)
	return Family{p, prefix + name}
}

// A Label tells the samples of a Family apart.
type Label struct{ Name, Value string }

// By returns a Label.
func By(name, value string) Label { return Label{name, value} }

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Float adds a sample.
func (f Family) Float(value float64, labels ...Label) {
	series := f.name
	if len(labels) > 0 {
		pairs := make([]string, len(labels))
		for i, l := range labels {
			pairs[i] = l.Name + `="` + escape.Replace(l.Value) + `"`
		}
		series += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(&f.page.text, series, strconv.FormatFloat(value, 'f', -1, 64))
}

// Int adds a sample.
func (f Family) Int(value int64, labels ...Label) { f.Float(float64(value), labels...) }

// Bool adds a sample of 1 or 0.
func (f Family) Bool(value bool, labels ...Label) {
	if value {
		f.Int(1, labels...)
	} else {
		f.Int(0, labels...)
	}
}

func (f Family) suffixed(suffix string) Family { return Family{f.page, f.name + suffix} }
