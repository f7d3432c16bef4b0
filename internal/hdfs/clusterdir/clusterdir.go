// Package clusterdir owns the layout of the directory that holds a local cluster:
//
//	cluster.json     the daemons and their addresses
//	credential       the cluster credential, readable by its owner alone
//	data/ROLE-NAME/  one daemon's data
//	logs/            each daemon's current log and its last rotated log, and any audit logs
//	run/             lock files
//	tusk.conf        settings, if the user has written any
package clusterdir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tusk/tusk/internal/base/durable"
)

// A Dir is the absolute path of a local cluster's directory (TUSK_HOME), which need not exist yet.
type Dir string

// Default returns TUSK_HOME if it is set, or else "tusk" in the user's XDG data directory.
func Default() (Dir, error) {
	dir := os.Getenv("TUSK_HOME")
	if dir == "" {
		user, err := os.UserHomeDir()
		data := os.Getenv("XDG_DATA_HOME")
		if err != nil && data == "" {
			return "", fmt.Errorf("%w; set TUSK_HOME to a directory for the local cluster", err)
		}
		dir = filepath.Join(cmp.Or(data, filepath.Join(user, ".local", "share")), "tusk")
	}
	abs, err := filepath.Abs(dir)
	return Dir(abs), err
}

func (d Dir) join(names ...string) string {
	return filepath.Join(string(d), filepath.Join(names...))
}

// RecordFile returns the path of cluster.json, which holds the cluster's Record.
func (d Dir) RecordFile() string { return d.join("cluster.json") }

// CredentialFile returns the path of the cluster credential.
func (d Dir) CredentialFile() string { return d.join("credential") }

// ConfigFile returns the path of the settings that apply if no other file is named.
func (d Dir) ConfigFile() string { return d.join("tusk.conf") }

// ControlLock returns the path of the file that a command locks while it starts or stops daemons.
func (d Dir) ControlLock() string { return d.join("run", "control.lock") }

// DataDir returns the directory that holds a daemon's data.
func (d Dir) DataDir(n Node) string { return d.join("data", n.ID()) }

// LogFile returns the path of a daemon's log.
func (d Dir) LogFile(n Node) string { return d.join("logs", n.ID()+".log") }

// AuditFile returns the path of a namenode's audit log.
func (d Dir) AuditFile(n Node) string { return d.join("logs", "audit-"+n.Name+".jsonl") }

// LockFile returns the path of the file that a daemon locks while it lives.
func (d Dir) LockFile(n Node) string { return d.join("run", n.ID()+".lock") }

// A Role is a kind of daemon.
type Role string

// The four daemons.
const (
	Namenode    Role = "namenode"
	Jobtracker  Role = "jobtracker"
	Datanode    Role = "datanode"
	Tasktracker Role = "tasktracker"
)

// Roles lists the four roles in the order in which commands display them.
var Roles = []Role{Namenode, Jobtracker, Datanode, Tasktracker}

// A Node is one daemon. A worker's datanode and tasktracker share a name.
type Node struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	Addr string `json:"addr"`
	HTTP string `json:"http_addr"`
}

// ID returns a name that no other daemon of the cluster has.
func (n Node) ID() string { return string(n.Role) + "-" + n.Name }

// recordVersion is the version of cluster.json.
const recordVersion = 1

// A Record describes a local cluster.
type Record struct {
	Version int `json:"version"`
	// Created is set once the first namenode has bootstrapped the cluster. From then on, a namenode with an
	// empty directory joins the existing cluster, and never bootstraps a new one.
	Created    bool          `json:"created"`
	Superuser  string        `json:"superuser"`
	BlockSize  int64         `json:"block_size,omitempty"`
	DeadAfter  time.Duration `json:"dead_after_ns,omitempty"`
	Retention  time.Duration `json:"retention_ns,omitempty"`
	RepairRate int64         `json:"repair_rate,omitempty"`
	Gateway    bool          `json:"webhdfs_gateway,omitempty"`
	Audit      bool          `json:"audit,omitempty"`
	PortBase   int           `json:"port_base,omitempty"`
	// Port, if set, is the port on which the first namenode serves clients.
	Port  int    `json:"port,omitempty"`
	Nodes []Node `json:"nodes"`
}

// Addrs returns the addresses of the cluster's daemons of the given role.
func (r *Record) Addrs(role Role) []string {
	var addrs []string
	for _, n := range r.Nodes {
		if n.Role == role {
			addrs = append(addrs, n.Addr)
		}
	}
	return addrs
}

// Load reads cluster.json. If the file does not exist, Load returns a Record with no nodes.
func (d Dir) Load() (*Record, error) {
	b, err := os.ReadFile(d.RecordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return &Record{}, nil
	}
	if err != nil {
		return nil, err
	}
	var r Record
	err = json.Unmarshal(b, &r)
	switch {
	case r.Version > recordVersion:
		return nil, fmt.Errorf("%s has format version %d, and this build reads up to %d; use a newer Tusk",
			d.RecordFile(), r.Version, recordVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged (%w); repair it, or restore it from a copy", d.RecordFile(), err)
	}
	return &r, nil
}

// Save durably replaces cluster.json with r. The caller must have locked the file at ControlLock.
func (d Dir) Save(r *Record) error {
	r.Version = recordVersion
	b, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(d.RecordFile(), append(b, '\n'))
}
