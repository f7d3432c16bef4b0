package metrics

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
)

// wantLines scrapes a daemon, and checks that some line of the page starts with each of lines.
func wantLines(t *testing.T, report func(*Page), lines ...string) {
	t.Helper()
	page := httptest.NewRecorder()
	Serve(page, httptest.NewRequest(http.MethodGet, "/metrics", nil), func(_ context.Context, p *Page) { report(p) })
	for _, line := range lines {
		if !strings.Contains(page.Body.String(), "\n"+line) {
			t.Errorf("no line %s in:\n%s", line, page.Body)
		}
	}
}

func TestAPageHasTheDaemonsSamplesAndTheStandardOnes(t *testing.T) {
	wantLines(t, func(p *Page) {
		size := p.Gauge("size_bytes", "A size.")
		size.Int(1024, By("kind", "a\"b\\c\nd"), By("disk", "1"))
		size.Int(1, By("kind", "not UTF-8: \xff"), By("disk", "2"))
		p.Counter("things_total", "Things.").Bool(true)
	},
		"# HELP tusk_size_bytes A size.\n# TYPE tusk_size_bytes gauge\n"+`tusk_size_bytes{disk="1",kind="a\"b\\c\nd"} 1024`,
		"# TYPE tusk_things_total counter\ntusk_things_total 1\n",
		"tusk_goroutines ", "tusk_memory_bytes ", "tusk_cpu_seconds_total ", "go_goroutines ", "process_cpu_seconds_total ")
}

func TestCallsAreCountedAndTimed(t *testing.T) {
	var calls Calls
	calls.record("Stat", "", 30*time.Microsecond)
	calls.record("Stat", errcode.NotFound, 2*time.Millisecond)
	calls.record("Stat", "", time.Minute)
	lines := []string{
		`tusk_calls_total{method="Stat",result="OK"} 2`,
		`tusk_calls_total{method="Stat",result="NOT_FOUND"} 1`,
		`tusk_call_duration_seconds_bucket{method="Stat",le="2.5e-05"} 0`,
		`tusk_call_duration_seconds_bucket{method="Stat",le="5e-05"} 1`,
		`tusk_call_duration_seconds_bucket{method="Stat",le="0.001"} 1`,
		`tusk_call_duration_seconds_bucket{method="Stat",le="+Inf"} 3`,
		`tusk_call_duration_seconds_sum{method="Stat"} 60.002`,
		`tusk_call_duration_seconds_count{method="Stat"} 3`,
	}
	for _, released := range []string{"0.005", "0.025", "0.1", "0.5", "2.5", "10"} {
		lines = append(lines, `tusk_call_duration_seconds_bucket{method="Stat",le="`+released+`"} 2`)
	}
	wantLines(t, calls.Report, lines...)
}
