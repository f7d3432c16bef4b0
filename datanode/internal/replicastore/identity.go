package replicastore

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/checksum"
)

const (
	identityFile    = "identity"
	identityVersion = 1
)

// An Identity says whose replicas a store holds. Each folder has a copy.
type Identity struct {
	StorageID string `json:"storage_id"`
	// ClusterID is empty until the node first registers.
	ClusterID string `json:"cluster_id"`
}

type identityRecord struct {
	Version int `json:"version"`
	Identity
	CRC uint32 `json:"crc32c"`
}

func (id Identity) record() identityRecord {
	return identityRecord{identityVersion, id, checksum.CRC32C.Update(0, []byte(id.StorageID+" "+id.ClusterID))}
}

// readIdentity returns the zero Identity for a folder that is new.
func (f *folder) readIdentity() (Identity, error) {
	path := filepath.Join(f.dir, identityFile)
	data, err := f.readFile(identityFile)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := f.fs.List(filepath.Join(f.dir, blocksDir)); !errors.Is(err, fs.ErrNotExist) {
			return Identity{}, fmt.Errorf("%s is missing, so the replicas beside it may be another cluster's; restore it, or empty the folder", path)
		}
		return Identity{}, nil
	}
	if err != nil {
		return Identity{}, err
	}
	var r identityRecord
	err = json.Unmarshal(data, &r)
	if r.Version > identityVersion {
		return Identity{}, fmt.Errorf("%s: %w", path, newerFormat(r.Version, identityVersion))
	}
	if err != nil || r != r.record() {
		return Identity{}, fmt.Errorf("%s is damaged; restore it from another of this node's folders, or empty the folder", path)
	}
	return r.Identity, nil
}

func (f *folder) writeIdentity(id Identity) error {
	data, err := json.Marshal(id.record())
	if err != nil {
		return err
	}
	return f.writeFile(identityFile, append(data, '\n'))
}

// agree returns the identity that folders share, or a new one if none has any.
func agree(found map[*folder]Identity) (Identity, error) {
	var id Identity
	var witness string
	for f, other := range found {
		if differ(id.StorageID, other.StorageID) || differ(id.ClusterID, other.ClusterID) {
			return Identity{}, errcode.Invalid.Errorf("%s and %s belong to different datanodes; give each datanode its own folders", witness, f.dir)
		}
		if other.StorageID != "" {
			id, witness = Identity{other.StorageID, cmp.Or(id.ClusterID, other.ClusterID)}, f.dir
		}
	}
	id.StorageID = cmp.Or(id.StorageID, rand.Text())
	return id, nil
}

func differ(a, b string) bool { return a != "" && b != "" && a != b }

// Identity returns whose replicas the store holds.
func (s *Store) Identity() Identity { return *s.identity.Load() }

// Join durably makes the store part of a cluster. It never leaves one.
func (s *Store) Join(clusterID string) error {
	id := s.Identity()
	if id.ClusterID == clusterID {
		return nil
	}
	if id.ClusterID != "" {
		return errcode.WrongCluster.Errorf("this datanode's folders belong to cluster %s, not %s; point it at its own namenodes, or give it empty folders", id.ClusterID, clusterID)
	}
	id.ClusterID = clusterID
	for _, f := range s.working() {
		if err := f.writeIdentity(id); err != nil {
			f.fail(err)
		}
	}
	if err := s.Err(); err != nil {
		return err
	}
	s.identity.Store(&id)
	return nil
}

// Meant fails unless a request for the given cluster and storage ID is for this
// node. An empty storage ID stands for any.
func (id Identity) Meant(clusterID, storageID string) error {
	switch {
	case id.ClusterID == "":
		return errcode.Unavailable.Errorf("this datanode has not registered yet")
	case clusterID != id.ClusterID:
		return errcode.WrongCluster.Errorf("this datanode belongs to cluster %s, not %q", id.ClusterID, clusterID)
	case differ(storageID, id.StorageID):
		return errcode.WrongCluster.Errorf("this is datanode %s, not %q", id.StorageID, storageID)
	}
	return nil
}
