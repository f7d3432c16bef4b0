package metrics

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tusk/tusk/internal/base/errcode"
)

func TestPage(t *testing.T) {
	var p Page
	p.Gauge("size_bytes", "A size.").Int(1<<40, By("kind", "a\"b\\c\nd"), By("disk", "1"))
	p.Counter("things_total", "Things.").Bool(true)
	want := `# HELP tusk_size_bytes A size.
# TYPE tusk_size_bytes gauge
tusk_size_bytes{kind="a\"b\\c\nd",disk="1"} 1099511627776
# HELP tusk_things_total Things.
# TYPE tusk_things_total counter
tusk_things_total 1
`
	if diff := cmp.Diff(want, string(p.Bytes())); diff != "" {
		t.Error(diff)
	}
}

func TestBucketsAreCumulativeAndHoldTheirBound(t *testing.T) {
	var calls Calls
	calls.record("Stat", "", time.Millisecond)
	calls.record("Stat", errcode.NotFound, 2*time.Millisecond)
	calls.record("Stat", "", time.Minute)
	var p Page
	calls.Report(&p)
	for _, line := range []string{
		`tusk_calls_total{method="Stat",result="OK"} 2`,
		`tusk_calls_total{method="Stat",result="NOT_FOUND"} 1`,
		`tusk_call_duration_seconds_bucket{method="Stat",le="0.001"} 1`,
		`tusk_call_duration_seconds_bucket{method="Stat",le="10"} 2`,
		`tusk_call_duration_seconds_bucket{method="Stat",le="+Inf"} 3`,
		`tusk_call_duration_seconds_sum{method="Stat"} 60.003`,
		`tusk_call_duration_seconds_count{method="Stat"} 3`,
	} {
		if !strings.Contains(string(p.Bytes()), line+"\n") {
			t.Errorf("no line %s in:\n%s", line, p.Bytes())
		}
	}
}
