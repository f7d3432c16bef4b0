package boltcheck

import (
	"errors"
	"fmt"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"
)

// Obstacle explains a failure to open or read the file at path, if the system
// stood in the way. It returns nil if the file's contents are to blame: only then
// may anyone be advised to give the file up.
func Obstacle(path string, err error) error {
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
