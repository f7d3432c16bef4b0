package proc

import (
	"os"
	"strconv"
	"strings"
)

// proportionalBytes returns p's proportional set size (PSS), in which a page that n processes map counts 1/n.
func (p Process) proportionalBytes() int64 {
	rollup, err := os.ReadFile(procPath(p.ID, "smaps_rollup"))
	if err != nil { // the process has ended, or has changed its user
		now, _ := readProcess(p.ID)
		return now.ResidentBytes
	}
	for line := range strings.Lines(string(rollup)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "Pss:" {
			kib, _ := strconv.ParseInt(fields[1], 10, 64)
			return kib << 10
		}
	}
	return 0
}
