package localizer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/distcache/archive"
	"github.com/tusk/tusk/proto/jobpb"
)

// fetch downloads a job file to path, unpacking it into a directory if it is an archive, and returns its size on
// disk.
func (c *Cache) fetch(ctx context.Context, user string, f *jobpb.JobFile, path string) (int64, error) {
	if f.GetArchive() == "" {
		return f.GetSize(), c.download(ctx, user, f, path)
	}
	packed := path + ".packed"
	defer os.Remove(packed)
	if err := c.download(ctx, user, f, packed); err != nil {
		return 0, err
	}
	return archive.Unpack(packed, f.GetArchive(), path)
}

func (c *Cache) download(ctx context.Context, user string, f *jobpb.JobFile, path string) error {
	if f.GetSize() < 0 {
		return errcode.Invalid.Errorf("the job gives %s a size of %d bytes", f.GetPath(), f.GetSize())
	}
	src, err := c.open(ctx, user, f.GetPath())
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, archive.FileMode)
	if err != nil {
		return err
	}
	digest := sha256.New()
	limited := io.LimitReader(src, f.GetSize()+1) // the extra byte makes a file that has grown fail the digest
	buf := make([]byte, min(f.GetSize(), 256<<10)+1)
	size, err := io.CopyBuffer(io.MultiWriter(dst, digest), limited, buf)
	if err == nil && (size != f.GetSize() || !bytes.Equal(digest.Sum(nil), f.GetSha256())) {
		err = errcode.Corrupt.Errorf("%s has changed since the job was submitted; submit it again", f.GetPath())
	}
	return errors.Join(err, archive.CloseForExec(dst))
}
