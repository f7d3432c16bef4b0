package durable

import (
	"syscall"
	"testing"
)

func TestADirectoryIsLockedUntilItsLockIsClosed(t *testing.T) {
	dir := t.TempDir()
	held, err := LockDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := LockDir(dir); err == nil {
		t.Error("it was claimed twice")
	}
	inherited, err := syscall.Dup(int(held.(lock).dir.Fd())) // as by a child, until it execs
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(inherited)
	if err := held.Close(); err != nil {
		t.Fatal(err)
	}
	again, err := LockDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer again.Close()
}
