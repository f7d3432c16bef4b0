package jobstore

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/jobtracker/internal/jobstorepb"
	"github.com/tusk/tusk/proto/fspb"
)

const driverDirVersion = 1

func driverDirKey(name string) string { return "driverdir/" + name }

// LoadDriverDirs returns the records of the temporary directories of all drivers (programs that submit jobs).
func (s *Store) LoadDriverDirs(ctx context.Context) ([]*jobstorepb.DriverDir, error) {
	dirs, err := decodeAll[jobstorepb.DriverDir](ctx, s, driverDirKey(""))
	for _, d := range dirs {
		if d.GetVersion() > driverDirVersion {
			return nil, newerVersionError(d.GetPath(), d.GetVersion(), driverDirVersion)
		}
	}
	return dirs, err
}

func (s *Store) saveDriverDir(ctx context.Context, d *jobstorepb.DriverDir) error {
	d.Version = driverDirVersion
	value, err := proto.Marshal(d)
	if err != nil {
		return err
	}
	return s.put(ctx, &fspb.Record{Key: driverDirKey(path.Base(d.GetPath())), Value: value})
}

// CreateDriverDir creates the temporary directory of a driver (a program that submits jobs). It saves the directory's
// record first, so that every directory that exists can be found and removed. It is idempotent.
func (s *Store) CreateDriverDir(ctx context.Context, d *jobstorepb.DriverDir) error {
	if err := s.saveDriverDir(ctx, d); err != nil {
		return err
	}
	if err := s.Files.As(d.GetUser()).Mkdir(ctx, d.GetPath(), 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// RemoveDriverDir removes the temporary directory of a driver (a program that submits jobs), and its record. If the
// user no longer has permission to remove the directory, the record is still deleted and the error is returned.
func (s *Store) RemoveDriverDir(ctx context.Context, d *jobstorepb.DriverDir) error {
	// The namenode checks the lease epoch when a record is saved, but not when files are removed. Saving the record
	// first stops a jobtracker that has lost the lease from removing a directory which the driver now holds through
	// the new jobtracker.
	d.Removing = true
	if err := s.saveDriverDir(ctx, d); err != nil {
		return err
	}
	removeErr := s.removeTemporary(ctx, d.GetUser(), d.GetPath())
	if errors.Is(removeErr, errcode.Unavailable) {
		return removeErr
	}
	keys := []string{driverDirKey(path.Base(d.GetPath()))}
	_, err := s.Records.UpdateRecords(ctx, &fspb.UpdateRecordsRequest{Epoch: s.Epoch, Delete: keys})
	return errors.Join(removeErr, err)
}
