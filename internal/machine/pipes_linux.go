package machine

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
)

// PipeHoldersCPUTime returns the processor time used so far by the other processes that have one of the pipes open.
func PipeHoldersCPUTime(pipes ...*os.File) (total time.Duration) {
	var targets []string // as the links in /proc/PID/fd spell them
	for _, pipe := range pipes {
		if info, err := pipe.Stat(); err == nil {
			targets = append(targets, fmt.Sprintf("pipe:[%d]", info.Sys().(*syscall.Stat_t).Ino))
		}
	}
	for _, p := range Processes() {
		descriptors, _ := os.ReadDir(procPath(p.ID, "fd")) // another user's cannot be read
		if p.ID != os.Getpid() && slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
			target, _ := os.Readlink(procPath(p.ID, "fd/"+fd.Name()))
			return slices.Contains(targets, target)
		}) {
			total += p.cpuTime
		}
	}
	return total
}
