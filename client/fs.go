package client

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
)

// FS returns the whole cluster as an [fs.FS], whose paths have no leading slash.
// It also implements [fs.StatFS]. The context covers all use of it.
func (c *Client) FS(ctx context.Context) fs.FS { return clusterFS{ctx, c} }

type clusterFS struct {
	ctx    context.Context
	client *Client
}

func (f clusterFS) Stat(name string) (fs.FileInfo, error) {
	if !fs.ValidPath(name) {
		return nil, pathError("stat", name, fs.ErrInvalid)
	}
	info, err := f.client.Stat(f.ctx, path.Join("/", name))
	if err != nil {
		return nil, pathError("stat", name, errors.Unwrap(err))
	}
	if name == "." {
		info.path = name
	}
	return info, nil
}

func (f clusterFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, pathError("open", name, fs.ErrInvalid)
	}
	abs := path.Join("/", name)
	r, err := f.client.Open(f.ctx, abs)
	if err == nil {
		return r, nil
	}
	if !errors.Is(err, ErrIsDir) {
		return nil, pathError("open", name, errors.Unwrap(err))
	}
	info, err := f.Stat(name)
	if err != nil {
		return nil, err
	}
	next, stop := iter.Pull2(f.client.List(f.ctx, abs))
	return &directory{name, info, next, stop}, nil
}

// A directory is an open directory of a clusterFS. It implements fs.ReadDirFile.
type directory struct {
	name string
	info fs.FileInfo
	next func() (*FileInfo, error, bool)
	stop func()
}

func (d *directory) Stat() (fs.FileInfo, error) { return d.info, nil }

func (d *directory) Read([]byte) (int, error) { return 0, pathError("read", d.name, ErrIsDir) }

func (d *directory) ReadDir(n int) ([]fs.DirEntry, error) {
	var entries []fs.DirEntry
	for n <= 0 || len(entries) < n {
		info, err, ok := d.next()
		if !ok && n > 0 && len(entries) == 0 {
			return nil, io.EOF
		}
		if !ok || err != nil {
			return entries, err
		}
		entries = append(entries, fs.FileInfoToDirEntry(info))
	}
	return entries, nil
}

func (d *directory) Close() error {
	d.stop()
	return nil
}
