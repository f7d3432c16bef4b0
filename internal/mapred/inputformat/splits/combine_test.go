package splits

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/proto/jobpb"
)

// piece is a file that is named for the nodes that hold it.
func piece(nodes string, length int64) Split {
	s := Split{Split: &jobpb.Split{Path: nodes, Length: length}}
	for _, node := range nodes {
		s.Replicas = append(s.Replicas, client.Replica{Node: string(node)})
	}
	return s
}

func TestFilesArePackedByNode(t *testing.T) {
	var got []string
	for _, s := range combine([]Split{piece("", 0), piece("ab", 5), piece("cd", 5), piece("ba", 5), piece("dc", 5), piece("ac", 5), piece("c", 20)}, 10) {
		text := s.GetPath()
		for _, more := range s.GetMore() {
			text += "+" + more.GetPath()
		}
		for _, r := range s.Replicas {
			text += "@" + r.Node
		}
		got = append(got, text)
	}
	if want := "ab+ba@a@b cd+dc@c@d +ac@a@c c@c"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestACombinedSplitFitsARecord(t *testing.T) {
	var files []Split
	for i := range 10_000 {
		files = append(files, Split{Split: &jobpb.Split{Path: fmt.Sprint("/logs/day-", i), FileId: 1 << 40, FileLength: 1000, Length: 1000}})
	}
	ranges := 0
	for _, s := range combine(files, 1<<40) {
		if ranges += 1 + len(s.GetMore()); proto.Size(s.Split) > 128<<10 {
			t.Errorf("a split takes %d bytes", proto.Size(s.Split))
		}
	}
	if ranges != len(files) {
		t.Errorf("%d files became %d ranges", len(files), ranges)
	}
}
