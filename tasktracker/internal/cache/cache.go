// Package cache keeps jobs' binaries, files and archives on a tasktracker's
// disk, so that each is fetched once however many attempts need it.
//
// An item is known by its digest, and no attempt sees one before that has been
// checked. Past the size limit, those that no attempt uses go, the longest idle
// first. Nothing is synced, so nothing is kept across a restart.
package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/fault"
	"github.com/tusk/tusk/proto/jobpb"
)

// A Cache is safe for concurrent use.
type Cache struct {
	dir   string
	limit int64
	open  func(ctx context.Context, user, path string) (io.ReadCloser, error)

	mu    sync.Mutex
	items map[key]*item
	idle  []*item // fetched and unused, oldest first
	size  int64
	made  int
}

type key struct{ digest, archive string }

type item struct {
	key
	path  string
	users int // guarded by Cache.mu

	// turn is held by the one user who may fetch. If that fails, as when its
	// attempt is killed, the next in line tries for itself.
	turn    chan struct{}
	fetched bool
	size    int64
}

// Open returns an empty cache in dir, which must be on the same file system as
// the attempts' folders.
func Open(dir string, limitBytes int64, files *client.Client) (*Cache, error) {
	dir, err := filepath.Abs(dir)
	if err := errors.Join(err, os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, err
	}
	open := func(ctx context.Context, user, path string) (io.ReadCloser, error) {
		return files.As(user).Open(ctx, path)
	}
	return &Cache{dir: dir, limit: limitBytes, open: open, items: map[key]*item{}}, nil
}

// Localize links a job's files into workDir, having fetched as user those that
// are missing. It returns the job's binary, or "" for a built-in job. Unless
// there is an error, the caller calls release once the attempt has ended.
func (c *Cache) Localize(ctx context.Context, user string, job *jobpb.JobSpec, workDir string) (binary string, release func(), err error) {
	var held []*item
	get := func(f *jobpb.JobFile) (string, error) {
		it := c.hold(key{string(f.GetSha256()), f.GetArchive()})
		held = append(held, it)
		if err := c.ensure(ctx, user, f, it); err != nil {
			return "", fmt.Errorf("job file %s: %w", f.GetName(), err)
		}
		return it.path, nil
	}
	err = os.MkdirAll(workDir, 0o700)
	if err == nil && job.GetBinary() != nil {
		binary, err = get(job.GetBinary())
	}
	for _, f := range job.GetFiles() {
		var path string
		if err == nil {
			path, err = get(f)
		}
		if err == nil {
			err = link(path, workDir, f)
		}
	}
	release = sync.OnceFunc(func() { c.release(held) })
	if err != nil {
		release()
		return "", nil, err
	}
	return binary, release, nil
}

// link gives a file a hard link, because Python looks for a script's modules
// beside the target of a symbolic one.
func link(path, workDir string, f *jobpb.JobFile) error {
	if name := f.GetName(); !filepath.IsLocal(name) || filepath.Base(name) != name {
		return fault.Invalid.Errorf("job file %q needs a plain name", name)
	}
	if f.GetArchive() != "" {
		return os.Symlink(path, filepath.Join(workDir, f.GetName()))
	}
	return os.Link(path, filepath.Join(workDir, f.GetName()))
}

func (c *Cache) hold(k key) *item {
	c.mu.Lock()
	defer c.mu.Unlock()
	it := c.items[k]
	if it == nil {
		// A path is never used twice, so an eviction cannot race a fetch.
		c.made++
		it = &item{key: k, path: filepath.Join(c.dir, strconv.Itoa(c.made)), turn: make(chan struct{}, 1)}
		c.items[k] = it
	}
	if it.users++; it.users == 1 {
		c.idle = slices.DeleteFunc(c.idle, func(other *item) bool { return other == it })
	}
	return it
}

func (c *Cache) ensure(ctx context.Context, user string, f *jobpb.JobFile, it *item) error {
	select {
	case it.turn <- struct{}{}:
		defer func() { <-it.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if it.fetched {
		return nil
	}
	size, err := c.fetch(ctx, user, f, it.path)
	if err != nil {
		return errors.Join(err, os.RemoveAll(it.path))
	}
	c.mu.Lock()
	it.fetched, it.size = true, size
	c.size += size
	c.mu.Unlock()
	c.evict()
	return nil
}

func (c *Cache) release(items []*item) {
	c.mu.Lock()
	for _, it := range items {
		switch it.users--; {
		case it.users > 0:
		case it.fetched:
			c.idle = append(c.idle, it)
		default:
			delete(c.items, it.key)
		}
	}
	c.mu.Unlock()
	c.evict()
}

// maxIdle bounds the tiny items that drivers make, which size alone would not.
const maxIdle = 1000

func (c *Cache) evict() {
	var victims []*item
	c.mu.Lock()
	for len(c.idle) > 0 && (c.size > c.limit || len(c.idle) > maxIdle) {
		it := c.idle[0]
		c.idle, c.size, victims = c.idle[1:], c.size-it.size, append(victims, it)
		delete(c.items, it.key)
	}
	c.mu.Unlock()
	for _, it := range victims {
		_ = os.RemoveAll(it.path) // failing that, it goes at the next start
	}
}
