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

// LoadDriverDirs returns the records of all drivers' temporary directories.
func (s *Store) LoadDriverDirs(ctx context.Context) ([]*jobstorepb.DriverDir, error) {
	dirs, err := decodeAll[jobstorepb.DriverDir](ctx, s, driverDirKey(""))
	for _, d := range dirs {
		if d.GetVersion() > driverDirVersion {
			const format = "the record of %s has version %d, and this release reads up to %d; run a newer one"
			return nil, errcode.Unsupported.Errorf(format, d.GetPath(), d.GetVersion(), driverDirVersion)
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

// CreateDriverDir saves the record and then makes the directory, so that no directory is ever unrecorded. It may be
// repeated.
func (s *Store) CreateDriverDir(ctx context.Context, d *jobstorepb.DriverDir) error {
	if err := s.saveDriverDir(ctx, d); err != nil {
		return err
	}
	if err := s.Files.As(d.GetUser()).Mkdir(ctx, d.GetPath(), 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// RemoveDriverDir removes the directory and its record. The record goes even if the user may no longer remove the
// directory, which the error then says.
func (s *Store) RemoveDriverDir(ctx context.Context, d *jobstorepb.DriverDir) error {
	// Removing files is not fenced, and saving a record is. Saving first keeps a deposed jobtracker from removing a
	// directory that its driver holds through the new one.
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
