// Package proc asks the operating system about memory, disks and processes.
package proc

import (
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Process is one that was running a moment ago.
type Process struct {
	ID, Parent, Session int
	ResidentBytes       int64
	// Spawning is set for a moment between a fork and an exec. After vfork the system reports the whole of the
	// parent's memory as the child's too, so a spawning process's size means nothing.
	Spawning bool

	cpuTime time.Duration
}

// A PipeID identifies a pipe in every process that has it open. On Linux it is the link in /proc/PID/fd.
type PipeID string

// A Table lists the machine's processes.
type Table []Process

// Family returns the members of leader's session, and all that descend from them,
// even if they have left it. A process group would not do: "timeout", and a shell
// with job control, start their own.
func (t Table) Family(leader int) (family []Process) {
	children := map[int][]Process{}
	for _, p := range t {
		if p.Session == leader {
			family = append(family, p)
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].ID]...)
	}
	return family
}

// Alone reports, cheaply, whether leader is all that is left of its session.
func Alone(leader int) bool {
	return !slices.ContainsFunc(processIDs(), func(id int) bool {
		session, _ := unix.Getsid(id)
		return session == leader && id != leader
	})
}

// KillFamily kills the family of a session's leader, which may be this process and
// must not have been reaped.
func KillFamily(leader int) {
	// A member may fork between a look and its death, so look again.
	const maxLooks = 10
	killed := map[int]bool{os.Getpid(): true}
	for looks, found := 0, true; found && looks < maxLooks; looks++ {
		found = false
		for _, p := range Processes().Family(leader) {
			if !killed[p.ID] {
				killed[p.ID], found = true, true
				_ = syscall.Kill(p.ID, syscall.SIGKILL)
			}
		}
	}
	_ = syscall.Kill(-leader, syscall.SIGKILL)
}
