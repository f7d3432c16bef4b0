package proc

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
)

// IDOfPipe returns the ID of an open pipe.
func IDOfPipe(pipe *os.File) PipeID {
	info, err := pipe.Stat()
	if err != nil {
		return "closed"
	}
	return PipeID(fmt.Sprintf("pipe:[%d]", info.Sys().(*syscall.Stat_t).Ino))
}

// PipeHoldersCPUTime returns the processor time used so far by the other processes that have one of the pipes open.
func PipeHoldersCPUTime(pipes ...PipeID) (total time.Duration) {
	for _, p := range pipeHolders(pipes...) {
		total += p.cpuTime
	}
	return total
}

// HeldByFilter reports whether a later stage of a shell pipeline, such as sort in "cat | sort",
// still has the output pipe open. Such a stage is any other process whose standard input is a pipe
// other than input.
func HeldByFilter(input, output PipeID) bool {
	return slices.ContainsFunc(pipeHolders(output), func(p Process) bool {
		stdin, _ := os.Readlink(procPath(p.ID, "fd/0"))
		return strings.HasPrefix(stdin, "pipe:") && PipeID(stdin) != input
	})
}

func pipeHolders(pipes ...PipeID) (holders []Process) {
	for _, p := range Processes() {
		descriptors, _ := os.ReadDir(procPath(p.ID, "fd")) // another user's descriptors cannot be listed, and are skipped
		if p.ID != os.Getpid() && slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
			target, _ := os.Readlink(procPath(p.ID, "fd/"+fd.Name()))
			return slices.Contains(pipes, PipeID(target))
		}) {
			holders = append(holders, p)
		}
	}
	return holders
}
