package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

func TestProblems(t *testing.T) {
	now := time.Unix(1e9, 0)
	for _, c := range []struct {
		change func(*Node)
		want   string // empty for none
	}{
		{func(*Node) {}, ""},
		{func(n *Node) { n.PortErr = errors.New("refused") }, "--advertise and the firewall"},
		{func(n *Node) { n.PortErr = errcode.Unsupported.Errorf("run the same release") }, "run the same release"},
		{func(n *Node) { n.HTTPErr, n.About = errors.New("refused"), nil }, "--advertise-http"},
		{func(n *Node) { n.Liveness = fspb.Liveness_LIVENESS_SILENT }, "does not hear from it"},
		{func(n *Node) { n.Health.Waiting = "joining" }, "not ready: joining"},
		{func(n *Node) { n.About.Version = "v2" }, "it runs v2, and this command is v1"},
		{func(n *Node) { n.About.Time = now.Add(time.Minute) }, "by 1m0s; run NTP"},
		{func(n *Node) { n.About.Time = now.Add(-time.Minute) }, "by -1m0s; run NTP"},
		{func(n *Node) { n.About.Time, n.Answered = now.Add(time.Minute), now.Add(2*time.Minute) }, ""}, // a slow answer
		{func(n *Node) { n.About.Disks[0].Free = 99 }, "only 99 B of 1000 B is free under /d"},
		{func(n *Node) { n.About.Disks[0] = httpserver.Disk{Failure: "statfs /d: I/O error"} }, "I/O error; repair"},
	} {
		n := &Node{Asked: now, Answered: now, About: &httpserver.About{Version: "v1", Time: now, Disks: []httpserver.Disk{{Dir: "/d", Size: 1000, Free: 100}}}}
		c.change(n)
		if got := n.Problems("v1"); len(got) != min(1, len(c.want)) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestWorkersThatConfineAlikeShareANote(t *testing.T) {
	var f Findings
	for name, c := range []*jobpb.Confinement{{Method: "namespaces"}, {Obstacle: "no mounts"}, nil, {Method: "namespaces"}} {
		f.Nodes = append(f.Nodes, &Node{Node: clusterdir.Node{Name: fmt.Sprint("w", name)}, Confinement: c})
	}
	want := []string{
		"w0, w3: Other users' tasks are confined by namespaces.",
		"w1: Only superusers' jobs run, because tasks cannot be confined: no mounts.",
	}
	if got := f.Confinement(); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
