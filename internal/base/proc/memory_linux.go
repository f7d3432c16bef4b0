package proc

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Memory returns the bytes of memory that this process and its children may use: the machine's, or less under the
// limit of a container or a systemd unit.
func Memory() (int64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, err
	}
	return min(int64(info.Totalram)*int64(info.Unit), cgroupMemoryLimit(os.DirFS("/"))), nil
}

// cgroupMemoryLimit returns the lowest memory limit on this process's control group and its ancestors, in cgroup v1
// or v2. A container may see only its own group, mounted as the root, so a missing directory is not an error.
func cgroupMemoryLimit(root fs.FS) int64 {
	lowest := int64(math.MaxInt64)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		var mount string
		var files []string
		switch {
		case controllers == "":
			mount, files = "sys/fs/cgroup", []string{"memory.max", "memory.high"}
		case slices.Contains(strings.Split(controllers, ","), "memory"):
			mount, files = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}
		default:
			continue
		}
		for dir := path.Join(mount, path.Clean("/"+group)); len(dir) >= len(mount); dir = path.Dir(dir) {
			for _, name := range files {
				text, _ := fs.ReadFile(root, path.Join(dir, name)) // absent, or "max", if there is no limit
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
					lowest = min(lowest, limit)
				}
			}
		}
	}
	return lowest
}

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
