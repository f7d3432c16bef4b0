package raftstore

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/boltcheck"
)

// A Log is a raft.LogStore and a raft.StableStore. An entry's checksum is stored as
// its Extensions, which Raft never sees.
type Log struct {
	// Failed, if set, is called when corruption is found or a write fails.
	Failed func(error)

	path string
	bolt *raftboltdb.BoltStore

	// wedged is set once bbolt has panicked, perhaps with its locks held, so that a further call could block for ever.
	wedged atomic.Bool

	writing sync.Mutex
	broken  error // the first failure to write

	mu    sync.Mutex
	votes votes
}

// Create atomically makes a log at path, with the given current term and first entries.
func Create(path string, term uint64, first []*raft.Log) error {
	l := &Log{path: path + ".tmp"}
	if err := os.RemoveAll(l.path); err != nil {
		return err
	}
	if err := l.openBolt(false); err != nil {
		return err
	}
	if err := errors.Join(cmp.Or(l.saveVotes(firstVotes(term)), l.StoreLogs(first)), l.Close()); err != nil {
		return err
	}
	return durable.Rename(l.path, path)
}

// Open opens the log at path. It fails if the file's pages or the stored votes are corrupt.
func Open(path string) (*Log, error) {
	l := &Log{path: path}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := boltcheck.Check(f, "conf", "logs"); err != nil {
		return nil, cmp.Or(boltcheck.SystemError(path, err), l.corruptionError(err))
	}
	// Opening the bolt store for writing commits an empty transaction, which syncs any entries that
	// a killed process left unsynced. Raft would otherwise acknowledge those entries without their
	// being durable.
	if err := l.openBolt(false); err != nil {
		return nil, err
	}
	if err := l.loadVotes(); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// OpenUnchecked opens the log at path read-only and without checking its pages, so that disaster
// recovery can read whichever entries are intact.
func OpenUnchecked(path string) (*Log, error) {
	l := &Log{path: path}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	return l, l.openBolt(true)
}

func (l *Log) openBolt(readOnly bool) (err error) {
	l.bolt, err = raftboltdb.New(raftboltdb.Options{
		Path: l.path,
		// Do not store bbolt's list of free pages. Compaction frees many pages, and each append
		// would have to rewrite that long list.
		BoltOptions: &bbolt.Options{
			Timeout: time.Second, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
		},
		MsgpackUseNewTimeFormat: true,
	})
	if err != nil {
		return cmp.Or(boltcheck.SystemError(l.path, err), fmt.Errorf("open %s: %w", l.path, err))
	}
	return nil
}

// Close closes the file. It does nothing if bbolt has panicked, because closing could then block
// for ever on bbolt's locks.
func (l *Log) Close() error {
	if l.wedged.Load() {
		return nil
	}
	return l.bolt.Close()
}

func (l *Log) corruptionError(cause error) error {
	return errcode.Corrupt.Errorf("%s is damaged: %v", l.path, cause)
}

// guard runs fn, and passes any failure to l.Failed. It turns a panic into an error, because bbolt
// panics on a page that has become corrupt since the log was opened.
func (l *Log) guard(fn func() error) (err error) {
	if l.wedged.Load() {
		return l.corruptionError(errors.New("a page cannot be read"))
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			l.wedged.Store(true)
			err = l.corruptionError(fmt.Errorf("a page cannot be read (%v)", p))
		}
		if err != nil && !errors.Is(err, raft.ErrLogNotFound) && l.Failed != nil {
			l.Failed(err)
		}
	}()
	return fn()
}

// write runs fn, unless an earlier write has failed. Raft would retry, but after a failed fsync the
// kernel may treat pages as written that never reached the disk.
func (l *Log) write(fn func() error) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if l.broken == nil {
		l.broken = l.guard(func() error {
			if err := fn(); err != nil {
				return fmt.Errorf("write %s: %w", l.path, err)
			}
			return nil
		})
	}
	return l.broken
}

func (l *Log) FirstIndex() (uint64, error) { return l.index(l.bolt.FirstIndex) }
func (l *Log) LastIndex() (uint64, error)  { return l.index(l.bolt.LastIndex) }

func (l *Log) index(find func() (uint64, error)) (index uint64, err error) {
	err = l.guard(func() (err error) {
		index, err = find()
		return err
	})
	return index, err
}

func entrySum(index uint64, e *raft.Log) []byte {
	return sum(e.Data, index, e.Index, e.Term, uint64(e.Type))
}

func (l *Log) GetLog(index uint64, e *raft.Log) error {
	return l.guard(func() error {
		*e = raft.Log{}
		err := l.bolt.GetLog(index, e)
		if errors.Is(err, raft.ErrLogNotFound) {
			return err
		}
		if err != nil || !bytes.Equal(e.Extensions, entrySum(index, e)) {
			return l.corruptionError(fmt.Errorf("entry %d fails its checksum", index))
		}
		e.Extensions = nil
		return nil
	})
}

// Verify checks that every entry from index first to the end of the log is present and passes its
// checksum.
func (l *Log) Verify(first uint64) error {
	last, err := l.LastIndex()
	for index := max(1, min(first, last)); err == nil && index <= last; index++ {
		if err = l.GetLog(index, &raft.Log{}); errors.Is(err, raft.ErrLogNotFound) {
			return l.corruptionError(fmt.Errorf("entry %d is missing", index))
		}
	}
	return err
}

func (l *Log) StoreLog(e *raft.Log) error { return l.StoreLogs([]*raft.Log{e}) }

func (l *Log) StoreLogs(entries []*raft.Log) error {
	copies, sealed := make([]raft.Log, len(entries)), make([]*raft.Log, len(entries))
	for i, e := range entries {
		copies[i], sealed[i] = *e, &copies[i]
		copies[i].Extensions = entrySum(e.Index, e)
	}
	return l.write(func() error { return l.bolt.StoreLogs(sealed) })
}

func (l *Log) DeleteRange(from, to uint64) error {
	return l.write(func() error { return l.bolt.DeleteRange(from, to) })
}
