package distcache

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/tusk/tusk/internal/base/errcode"
)

// tarOf returns a function that writes a directory as a tar archive. A relative symbolic link that points outside
// the directory would dangle on a worker, so it is replaced by the file that it points to. Other links are kept as
// links.
func tarOf(root fs.FS, dir string) func(io.Writer) error {
	return func(w io.Writer) error {
		tree, err := fs.Sub(root, dir)
		if err != nil {
			return err
		}
		packer := tar.NewWriter(w)
		err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || name == "." {
				return err
			}
			return pack(packer, tree, name, entry)
		})
		return errors.Join(err, packer.Close())
	}
}

func pack(packer *tar.Writer, tree fs.FS, name string, entry fs.DirEntry) error {
	info, link, err := describe(tree, name, entry)
	if err != nil {
		return err
	}
	h, err := tar.FileInfoHeader(info, link)
	if err != nil {
		return err
	}
	h.Name = name
	if err := packer.WriteHeader(h); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return copyOf(tree, name)(packer)
}

// describe returns the file information to put in the archive for an entry, and the link target if the entry stays
// a symbolic link.
func describe(tree fs.FS, name string, entry fs.DirEntry) (info fs.FileInfo, link string, err error) {
	if info, err = entry.Info(); err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return info, "", err
	}
	link, err = fs.ReadLink(tree, name)
	staysInside := fs.ValidPath(path.Join(path.Dir(name), link))
	if err != nil || path.IsAbs(link) || staysInside {
		return info, link, err
	}
	if info, err = fs.Stat(tree, name); err != nil || !info.Mode().IsRegular() {
		const format = "its link %s leads out of it, to %s, which is not a file that can be read; put a copy in its place"
		return nil, "", errcode.Invalid.Errorf(format, name, link)
	}
	return info, "", nil
}
