package pipe

import (
	"bytes"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/errcode"
)

func TestARequestReadsAsAReplyIsWritten(t *testing.T) {
	var wire bytes.Buffer
	c := New(&wire, &wire)
	rows := []Row{{"größe", "", "a\nb"}, {"2"}}
	if err := errors.Join(c.Reply(rows, nil), c.Reply(rows, errors.New("no"))); err != nil {
		t.Fatal(err)
	}
	for _, want := range [][]Row{append([]Row{nil}, rows...), {{"no"}}} {
		if got, err := c.Read(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if _, err := c.Read(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
}

func TestAHugeOrEmptyRequestIsRefused(t *testing.T) {
	const one = "\x00\x00\x00\x01"
	for wire, want := range map[string]error{one + one + "\xff\xff\xff\xff": errcode.Limit, "\x00\x00\x00\x00": errcode.Invalid} {
		if _, err := New(strings.NewReader(wire), nil).Read(); !errors.Is(err, want) {
			t.Errorf("%q: got %v", wire, err)
		}
	}
}

func TestJavaHasTheSameVersion(t *testing.T) {
	source, err := os.ReadFile("../adapter/src/tusk/mapreduce/Pipe.java")
	if want := "int VERSION = " + Int(Version) + ";"; !bytes.Contains(source, []byte(want)) {
		t.Errorf("Pipe.java lacks %q: %v", want, err)
	}
}
