package fsshell

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// aclForUser encodes an ACL that lets the owner read and write, one other user read, and the group do nothing.
func aclForUser(uid uint32) []byte {
	const owner, user, group, mask, others, noID = 0x01, 0x02, 0x04, 0x10, 0x20, ^uint32(0)
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	entries := [][3]uint32{{owner, 6, noID}, {user, 4, uid}, {group, 0, noID}, {mask, 4, noID}, {others, 0, noID}}
	for _, e := range entries {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, e[0]|e[1]<<16), e[2])
	}
	return acl
}

func TestAReplacedLocalFileKeepsItsACLAndGainsNone(t *testing.T) {
	const access = "system.posix_acl_access"
	dir := t.TempDir()
	with, without := filepath.Join(dir, "with"), filepath.Join(dir, "without")
	makeFile(t, with, 0o600)
	makeFile(t, without, 0o640)
	if err := unix.Setxattr(with, access, aclForUser(1234), 0); err != nil {
		t.Skipf("the temporary directory has no ACLs: %v", err)
	}
	must(t, unix.Setxattr(dir, "system.posix_acl_default", aclForUser(5678), 0))
	for path, want := range map[string][]byte{with: aclForUser(1234), without: nil} {
		must(t, startReplacing(t, path, "new").Close())
		got := make([]byte, 1024)
		if n, _ := unix.Getxattr(path, access, got); string(got[:max(n, 0)]) != string(want) {
			t.Errorf("%s has the ACL %x, want %x", path, got[:max(n, 0)], want)
		}
	}
}

func TestAReplacedLocalFileKeepsItsOwnerAndGroup(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	makeFile(t, path, 0o640)
	uid, gid := 1234, 5678
	if os.Getuid() != 0 { // without root, only the user's own groups can be tested
		groups, err := os.Getgroups()
		must(t, err)
		uid, gid = os.Getuid(), append([]int{os.Getgid()}, groups...)[len(groups)]
	}
	must(t, os.Chown(path, uid, gid))
	must(t, startReplacing(t, path, "new").Close())
	info, err := os.Stat(path)
	must(t, err)
	if ids := info.Sys().(*syscall.Stat_t); int(ids.Uid) != uid || int(ids.Gid) != gid || info.Mode() != 0o640 {
		t.Errorf("it is %d:%d %v, want %d:%d and 0640", ids.Uid, ids.Gid, info.Mode(), uid, gid)
	}
}
