package sysinfo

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
				text, _ := fs.ReadFile(root, path.Join(dir, name)) // with no limit, the file is absent or holds "max"
				if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
					lowest = min(lowest, limit)
				}
			}
		}
	}
	return lowest
}
