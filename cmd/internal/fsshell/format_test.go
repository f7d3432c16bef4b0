package fsshell

import (
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/cmd/internal/output"
)

func TestHumanSize(t *testing.T) {
	for n, want := range map[int64]string{
		0: "0", 1023: "1023", 1024: "1 K", 1025: "1.0 K", 1280: "1.3 K", 1<<20 - 1: "1.0 M", 3 << 30: "3 G", 1<<63 - 1: "8.0 E",
	} {
		if got := humanSize(n); got != want {
			t.Errorf("humanSize(%d) = %q, want %q", n, got, want)
		}
	}
}

func TestProgressLine(t *testing.T) {
	if got, want := progressLine(1<<30, 2<<30, 2*time.Second), "[===============               ]  50%  1 G of 2 G  512 M/s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := progressLine(2048, 0, time.Second), "2 K  2 K/s"; got != want {
		t.Errorf("with no total: got %q, want %q", got, want)
	}
}

func TestPrintable(t *testing.T) {
	if got, want := output.Printable("süß\x1b[2J\n\u202e日本"), "süß?[2J??日本"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEveryVerbHasBothSpellingsAndAnExample(t *testing.T) {
	for _, group := range verbGroups {
		for _, v := range group.verbs {
			for _, line := range []string{"dfs -D a=b -" + v.name + " x", "-D a=b " + v.name + " x"} {
				if got, want := strings.Join(verbFirst(strings.Fields(line)), " "), v.name+" -D a=b x"; got != want {
					t.Errorf("%q becomes %q, want %q", line, got, want)
				}
			}
			if !strings.Contains(v.example, "hdfs "+v.name) {
				t.Errorf("the example of %s is %q", v.name, v.example)
			}
		}
	}
}
