package progressbar

import "testing"

func TestBar(t *testing.T) {
	for _, c := range []struct {
		done, total int64
		want        string
	}{
		{-1, 100, "[    ]"},
		{24, 100, "[    ]"},
		{25, 100, "[=   ]"},
		{99, 100, "[=== ]"},
		{101, 100, "[====]"},
		{1 << 61, 1 << 62, "[==  ]"},
	} {
		if got := Bar(c.done, c.total, 4); got != c.want {
			t.Errorf("Bar(%d, %d, 4) = %q, want %q", c.done, c.total, got, c.want)
		}
	}
}
