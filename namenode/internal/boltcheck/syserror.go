package boltcheck

import (
	"errors"
	"fmt"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"
)

// SystemError explains a failure to open or read the file at path, if the cause lies outside the
// file: a lock, a resource limit or an I/O error. It returns nil if the file's contents are to
// blame, which is the only case in which the operator may be advised to discard the file.
func SystemError(path string, err error) error {
	switch errno, _ := errors.AsType[syscall.Errno](err); {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s is locked by another process; stop that one", path)
	case errno == syscall.ENOMEM:
		return fmt.Errorf("map %s: %w; raise the limit on address space (ulimit -v)", path, err)
	case errno != 0:
		return fmt.Errorf("open %s: %w", path, err)
	}
	return nil
}
