package toolchain

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// Cached returns the directory called name in the user's cache. If there is none, Cached calls fill with an empty
// directory, and gives it that name once fill has succeeded. So a directory in the cache is always complete, even if
// several commands run at once.
func Cached(name string, fill func(dir string) error) (string, error) {
	root, err := cacheRoot()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	temp, err := os.MkdirTemp(root, ".new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temp)
	if err := fill(temp); err != nil {
		return "", err
	}
	renameErr := os.Rename(temp, dir)
	if _, err := os.Stat(dir); err != nil {
		return "", renameErr
	}
	return dir, nil
}

func cacheRoot() (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; set XDG_CACHE_HOME to a directory for Hadoop's jars", err)
	}
	return filepath.Join(root, "tusk", "java"), nil
}

// Key returns a short name that changes with salt, and with the path, size or modification time of any of files.
func Key(salt string, files []string) (string, error) {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q", salt)
	for _, path := range files {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(digest, "%q %d %d", path, info.Size(), info.ModTime().UnixNano())
	}
	return fmt.Sprintf("%.12x", digest.Sum(nil)), nil
}
