package jobreport

import (
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/progressbar"
	"github.com/tusk/tusk/proto/jobpb"
)

func TestProgress(t *testing.T) {
	for terminal, want := range map[bool]string{
		false: " map 0% reduce 0%\n" + "Waiting: no workers\n map 50% reduce 0%\n" + " map 100% reduce 100%\n",
		true: "| map [                    ]   0%  reduce [                    ]   0%" +
			"| map [==========          ]  50%  reduce [                    ]   0%" +
			"|Waiting: no workers\n" +
			"| map [==========          ]  50%  reduce [                    ]   0%" +
			"| map [====================] 100%  reduce [====================] 100%\n",
	} {
		var out strings.Builder
		d, start := display{out: &out, terminal: terminal}, time.Now()
		d.show(start, &jobpb.JobStatus{Waiting: "too brief to tell"})
		for _, ms := range []time.Duration{100, 1100, 1200} {
			d.show(start.Add(ms*time.Millisecond), &jobpb.JobStatus{MapPercent: 50, Waiting: "no workers"})
		}
		d.end(&jobpb.JobStatus{MapPercent: 100, ReducePercent: 100})
		if got := strings.ReplaceAll(out.String(), progressbar.EraseLine, "|"); got != want {
			t.Errorf("on a terminal %v:\n got %q\nwant %q", terminal, got, want)
		}
	}
}
