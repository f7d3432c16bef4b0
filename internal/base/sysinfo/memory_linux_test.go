package sysinfo

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestTheLowestCgroupLimitApplies(t *testing.T) {
	for name, c := range map[string]struct {
		memberships string
		files       map[string]string
		want        int64
	}{
		"a v2 container": {"0::/\n", map[string]string{"memory.max": "100\n"}, 100},
		"a systemd unit": {"0::/a.slice/b.service\n", map[string]string{"a.slice/b.service/memory.max": "200\n"}, 200},
		"a systemd slice": {
			"0::/a.slice/b.service\n",
			map[string]string{"a.slice/b.service/memory.max": "max\n", "a.slice/memory.high": "300\n"}, 300,
		},
		"a v1 unit": {
			"5:cpu:/other\n4:blkio,memory:/unit\n0::/\n",
			map[string]string{"memory/unit/memory.limit_in_bytes": "400\n", "memory/other/memory.limit_in_bytes": "1"},
			400,
		},
		"a v1 container": {"4:memory:/docker/abc\n", map[string]string{"memory/memory.limit_in_bytes": "500\n"}, 500},
		"no limit":       {"0::/a\n", map[string]string{"a/memory.max": "max\n", "b/memory.max": "1\n"}, math.MaxInt64},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.memberships)}}
		for path, text := range c.files {
			root["sys/fs/cgroup/"+path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupMemoryLimit(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
