// Package backup owns the file that holds a copy of the namenodes' state:
//
//	a Header, as one line of JSON | a snapshot of the state | SHA-256 of all before it
//
// Read returns no part of the snapshot until the whole file has matched its digest.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"io"
	"os"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
)

const version = 1

// A Header identifies a backup's format version, cluster and time.
type Header struct {
	Version   int       `json:"tusk_backup"`
	ClusterID string    `json:"cluster_id"`
	Taken     time.Time `json:"taken"`
}

// Write writes a backup to w. It calls save to write the snapshot.
func Write(w io.Writer, h Header, save func(io.Writer) error) error {
	digest := sha256.New()
	both := io.MultiWriter(w, digest)
	h.Version = version
	if err := json.NewEncoder(both).Encode(h); err != nil {
		return err
	}
	if err := save(both); err != nil {
		return err
	}
	_, err := w.Write(digest.Sum(nil))
	return err
}

// Read verifies the backup in f, and returns its header and snapshot. If the file is corrupt, Read still
// returns as much of the header as it could parse.
func Read(f *os.File) (h Header, snapshot io.Reader, err error) {
	info, err := f.Stat()
	if err != nil {
		return h, nil, err
	}
	end := max(0, info.Size()-sha256.Size)
	line, _ := bufio.NewReader(io.NewSectionReader(f, 0, info.Size())).ReadSlice('\n')
	_ = json.Unmarshal(line, &h) // the checks below give better errors than Unmarshal would
	switch {
	case h.Version > version:
		return h, nil, errcode.Unsupported.Errorf("%s has format %d and this release reads %d; run a newer release",
			f.Name(), h.Version, version)
	case h.Version < 1:
		return h, nil, errcode.Invalid.Errorf(`%s is not a file that "tusk backup" wrote; `+
			`if it has been compressed or archived, unpack it first`, f.Name())
	}
	digest, want := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(digest, io.NewSectionReader(f, 0, end)); err != nil {
		return h, nil, err
	}
	if _, err := f.ReadAt(want, end); err != nil || !bytes.Equal(digest.Sum(nil), want) {
		return h, nil, errcode.Corrupt.Errorf(
			"%s is damaged or cut short: it does not match its checksum; use another copy", f.Name())
	}
	return h, io.NewSectionReader(f, int64(len(line)), end-int64(len(line))), nil
}
