package sandbox

import (
	"fmt"
	"hash/fnv"
	"os/user"
	"strconv"
	"strings"
	"sync"
)

// Tasks of a root tasktracker get their user and group IDs from this range, which neither useradd nor systemd nor the
// usual subordinate ranges of containers use.
const (
	firstID = 0x70000000
	idCount = 1 << 24
)

// An idTable gives each user an ID for as long as the tasktracker runs. That is long enough, because the tasktracker
// removes all files of tasks when it starts. The ID comes from a hash of the name, so that a user usually has the same
// ID on every worker.
type idTable struct {
	// inUse reports whether an account or a group of the machine has an ID.
	inUse func(id int) bool

	mu    sync.Mutex
	ids   map[string]int
	taken map[int]bool
}

func newIDTable(inUse func(id int) bool) *idTable {
	return &idTable{inUse: inUse, ids: map[string]int{}, taken: map[int]bool{}}
}

func (t *idTable) idOf(name string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id, ok := t.ids[name]; ok {
		return id
	}
	hash := fnv.New32a()
	hash.Write([]byte(name))
	offset := int(hash.Sum32() % idCount)
	for t.taken[firstID+offset] || t.inUse(firstID+offset) {
		offset = (offset + 1) % idCount
	}
	t.ids[name], t.taken[firstID+offset] = firstID+offset, true
	return firstID + offset
}

func machineHasID(id int) bool {
	_, noUser := user.LookupId(strconv.Itoa(id))
	_, noGroup := user.LookupGroupId(strconv.Itoa(id))
	return noUser == nil || noGroup == nil
}

// accountFiles returns the contents of a sandbox's /etc/passwd and /etc/group, by path. They give the task's IDs the
// name of the job's user, because Hadoop's Java client, among other programs, fails under an ID that has no name.
func accountFiles(name string, uid, gid int) map[string]string {
	name = strings.Map(func(r rune) rune {
		if r <= ' ' || r == ':' || r == '#' {
			return '_'
		}
		return r
	}, name)
	return map[string]string{
		"/etc/passwd": fmt.Sprintf("%s:x:%d:%d::/tmp:/bin/sh\nroot:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
			name, uid, gid),
		"/etc/group": fmt.Sprintf("%s:x:%d:\nroot:x:0:\nnogroup:x:65534:\n", name, gid),
	}
}
