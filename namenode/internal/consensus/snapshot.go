package consensus

import (
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/tusk/tusk/namenode/internal/store"
)

// syncEvery bounds the unsynced part of a snapshot. Syncing a large one whole
// would keep the disk from the log, and so stall every change.
const syncEvery = 8 << 20

type snapshot struct {
	*store.Snapshot
	folder *folder
}

// Persist leaves it to Raft to close the sink, or to cancel it after an error.
func (s snapshot) Persist(sink raft.SnapshotSink) error {
	// The sink does not offer its file.
	file, err := os.Open(s.folder.path(filepath.Join("snapshots", sink.ID()+".tmp", "state.bin")))
	if err != nil {
		return err
	}
	defer file.Close()
	return s.Save(&syncingWriter{to: sink, sync: file.Sync})
}

func (s snapshot) Release() { _ = s.Close() }

// A syncingWriter calls sync after each syncEvery bytes.
type syncingWriter struct {
	to       io.Writer
	sync     func() error
	unsynced int
}

func (w *syncingWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	if w.unsynced += n; err == nil && w.unsynced >= syncEvery {
		w.unsynced, err = 0, w.sync()
	}
	return n, err
}
