package proc

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/sysinfo"
)

func TestFamilyFollowsChildrenOutOfTheSession(t *testing.T) {
	table := Table{{ID: 1, Session: 1}, {ID: 10, Parent: 1, Session: 10}, {ID: 11, Parent: 1, Session: 10}, {ID: 12, Parent: 11, Session: 12}, {ID: 13, Parent: 12, Session: 12}, {ID: 20, Parent: 1, Session: 20}}
	if got := table.Family(10); !slices.Equal(got, table[1:5]) {
		t.Errorf("got %v", got)
	}
}

func TestProcessesListsThisOne(t *testing.T) {
	table := Processes()
	session, _ := unix.Getsid(0)
	total, err := sysinfo.Memory()
	i := slices.IndexFunc(table, func(p Process) bool { return p.ID == os.Getpid() })
	if i < 0 || err != nil {
		t.Fatal(i, err)
	}
	if p := table[i]; p.Parent != os.Getppid() || p.Session != session || p.ResidentBytes < 1<<20 || p.ResidentBytes > total {
		t.Errorf("got %+v, of %d bytes of memory", p, total)
	}
}
