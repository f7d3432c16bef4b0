package counters

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
)

func TestSumsComeInHadoopsOrder(t *testing.T) {
	s := Set{{"B", "x"}: 1, BytesWritten: 2, {"A", "y"}: 3, MapInputRecords: 4, LaunchedMaps: 5}
	s.Add(Set{MapInputRecords: 40, {"A", "x"}: 6}.List())
	var got strings.Builder
	for _, c := range s.List() {
		fmt.Fprintf(&got, "%s=%d;", c.GetName(), c.GetValue())
	}
	if want := "Launched map tasks=5;Map input records=44;Bytes Written=2;x=6;y=3;x=1;"; got.String() != want {
		t.Errorf("got %s, want %s", &got, want)
	}
}

func TestLimits(t *testing.T) {
	s := Set{}
	for i := range Max + 1 {
		if err := s.Check(); err != nil {
			t.Fatalf("with %d counters: %v", i, err)
		}
		s[Name{"group", fmt.Sprintf("%0*d", maxName, i)}]++
	}
	for _, s := range []Set{s, {{"group", strings.Repeat("x", maxName+1)}: 1}} {
		if err := s.Check(); !errors.Is(err, errcode.Limit) {
			t.Errorf("with %d counters: %v", len(s), err)
		}
	}
}
