package client

import (
	"cmp"
	"fmt"

	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/hdfs/config"
)

// Config says which cluster a Client uses, and as whom.
type Config struct {
	// Namenodes holds the host:port addresses of some or all namenodes.
	Namenodes []string
	// Credential is the cluster credential, or a credential issued to a user. It is also used to verify the
	// nodes' TLS certificates. TLS is used for every address except loopback.
	Credential string
	// User is the name that calls are made under. The default is
	// HADOOP_USER_NAME, or else the login name. A user's credential overrides it.
	User string
	// Node is the name of the worker that this process runs on. Reads and writes prefer that worker's
	// datanode. The default is the host name.
	Node string
}

// LoadConfig finds a cluster as the hdfs command does, but never starts one. It uses the first of
// TUSK_NAMENODES, the config file, fs.defaultFS under HADOOP_CONF_DIR, and the local cluster in TUSK_HOME,
// which must be running. The credential is read from the file named by TUSK_CREDENTIAL_FILE or the config
// file, or else from TUSK_HOME.
func LoadConfig() (Config, error) {
	conf, err := hadoopxml.Load()
	if err != nil {
		return Config{}, err
	}
	addrs, err := config.Named(conf)
	if err == nil && addrs == nil {
		addrs, err = localNamenodes()
	}
	if err != nil {
		return Config{}, err
	}
	secret, err := config.Credential(addrs)
	return Config{Namenodes: addrs, Credential: string(secret), User: cmp.Or(secret.User(), config.User())}, err
}

func localNamenodes() ([]string, error) {
	dir, err := clusterdir.Default()
	if err != nil {
		return nil, err
	}
	record, err := dir.Load()
	if err != nil {
		return nil, err
	}
	if len(record.Nodes) == 0 {
		return nil, fmt.Errorf("no cluster is named, and there is none in %s; run \"tusk up\", or set TUSK_NAMENODES", dir)
	}
	// Check that this directory's own daemons are up. A copy of the directory has the same addresses and
	// credential, so its cluster could answer instead.
	if len(dir.Running(record.Nodes)) == 0 {
		return nil, fmt.Errorf("no cluster is named, and the one in %s is not running; run \"tusk up\"", dir)
	}
	return record.Addrs(clusterdir.Namenode), nil
}
