package machine

import (
	"os"
	"slices"
	"syscall"
	"testing"
)

func TestFamilyFollowsChildrenOutOfTheGroup(t *testing.T) {
	table := Table{{ID: 1, Group: 1}, {ID: 10, Parent: 1, Group: 10}, {ID: 11, Parent: 1, Group: 10}, {ID: 12, Parent: 11, Group: 12}, {ID: 13, Parent: 12, Group: 12}, {ID: 20, Parent: 1, Group: 20}}
	if got := table.Family(10); !slices.Equal(got, table[1:5]) {
		t.Errorf("got %v", got)
	}
}

func TestProcessesListsThisOne(t *testing.T) {
	table := Processes()
	total, err := Memory()
	i := slices.IndexFunc(table, func(p Process) bool { return p.ID == os.Getpid() })
	if i < 0 || err != nil {
		t.Fatal(i, err)
	}
	if p := table[i]; p.Parent != os.Getppid() || p.Group != syscall.Getpgrp() || p.ResidentBytes < 1<<20 || p.ResidentBytes > total {
		t.Errorf("got %+v, of %d bytes of memory", p, total)
	}
}
