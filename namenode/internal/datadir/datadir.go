// Package datadir defines the layout of a namenode's data directory: the names of its files, the
// identity file, and how a restore replaces the files without deleting any. Package raftnode opens
// the files for a running namenode, and package restore reads them for disaster recovery.
//
// Callers hold the directory's lock (durable.LockDir) while they use it.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tusk/tusk/internal/base/durable"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/namenode/internal/feature"
	"github.com/tusk/tusk/namenode/internal/raftstore"
)

// The files in a namenode's directory. They are created in this order, and the directory counts as
// empty until the log exists.
const (
	IdentityFile = "namenode.json"
	LogFile      = "raft.db"
	StateFile    = "state.db"
	SnapshotsDir = raftstore.SnapshotsDir
)

// A Dir is the path of a namenode's data directory.
type Dir string

// Path returns the path of the named file in the directory.
func (d Dir) Path(name string) string { return filepath.Join(string(d), name) }

// Lacks reports whether the named file is known not to exist.
func (d Dir) Lacks(name string) bool {
	_, err := os.Stat(d.Path(name))
	return errors.Is(err, fs.ErrNotExist)
}

// An Identity is the contents of IdentityFile: which Raft member and which cluster the directory
// belongs to.
type Identity struct {
	Format    feature.Level `json:"format"` // the feature level that the state has reached
	RaftID    string        `json:"raft_id"`
	ClusterID string        `json:"cluster_id,omitempty"` // empty until the namenode has joined
	Checksum  uint32        `json:"checksum"`
}

func (id Identity) checksum() uint32 {
	return crc32.Checksum(fmt.Appendln(nil, id.Format, id.RaftID, id.ClusterID), crc32.MakeTable(crc32.Castagnoli))
}

// Valid reports whether an identity that was read from a file passes its checksum.
func (id Identity) Valid() bool { return id.Checksum == id.checksum() }

// ReadIdentity reads the directory's identity file, as it was before any interrupted restore (see
// Replace). It returns an error of kind Unsupported if a newer release wrote the directory, and
// leaves it to the caller to check that the identity is Valid.
func (d Dir) ReadIdentity() (Identity, error) {
	var id Identity
	data, err := os.ReadFile(d.Original(IdentityFile))
	if err == nil {
		err = json.Unmarshal(data, &id)
	}
	if id.Format > feature.Newest {
		return id, errcode.Unsupported.Errorf("%s has format %d and this release reads up to %d; run a newer release",
			d, id.Format, feature.Newest)
	}
	return id, err
}

// WriteIdentity atomically and durably stores id with its checksum.
func (d Dir) WriteIdentity(id Identity) error {
	id.Checksum = id.checksum()
	data, err := json.Marshal(id)
	if err != nil {
		return err
	}
	return durable.WriteFile(d.Path(IdentityFile), append(data, '\n'))
}
