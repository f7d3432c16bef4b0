package hadoopxml

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// NameService is the HA nameservice ID, which stands for all of a cluster's namenodes in a URI.
const NameService = "tusk"

// banner starts each file that Write creates, so that Write can tell those files from a user's own.
const banner = xml.Header + "<!-- Written by \"tusk hadoop-conf\", which replaces it when run again. -->\n"

// A Cluster holds the facts about a cluster that Hadoop's clients need in their configuration.
type Cluster struct {
	Namenodes []Namenode
	// Hadoop's Java client takes the block size and replication of new files from its own configuration, not
	// from the cluster.
	BlockSize   int64
	Replication int
	// TokenFile, if set, is the absolute path of a file of tokens that the clients load when they start.
	TokenFile string
	// Extra holds a user's own settings, other than the default file system and token files.
	Extra Conf
}

// A Namenode holds a namenode's RPC and HTTP addresses, each as host:port.
type Namenode struct{ Addr, HTTP string }

// URI returns the cluster's value for fs.defaultFS.
func (c Cluster) URI() string {
	if len(c.Namenodes) == 1 {
		return "hdfs://" + c.Namenodes[0].Addr
	}
	return "hdfs://" + NameService
}

func (c Cluster) coreSite() Conf {
	conf := Conf{"fs.defaultFS": c.URI()}
	if c.TokenFile != "" {
		conf["hadoop.token.files"] = c.TokenFile
	}
	return conf
}

func (c Cluster) hdfsSite() Conf {
	conf := Conf{
		"dfs.blocksize":   cmp.Or(c.Extra["dfs.blocksize"], strconv.FormatInt(c.BlockSize, 10)),
		"dfs.replication": cmp.Or(c.Extra["dfs.replication"], strconv.Itoa(c.Replication)),
		// Without this setting, the Java client fails a write whose pipeline drops below three datanodes with
		// no replacement available. Tusk's namenode enforces its own minimum, and re-replicates later.
		"dfs.client.block.write.replace-datanode-on-failure.best-effort": "true",
	}
	if len(c.Namenodes) == 1 {
		conf["dfs.namenode.http-address"] = c.Namenodes[0].HTTP
		return conf
	}
	var ids []string
	for i, n := range c.Namenodes {
		id := "nn" + strconv.Itoa(i+1)
		ids = append(ids, id)
		conf["dfs.namenode.rpc-address."+NameService+"."+id] = n.Addr
		conf["dfs.namenode.http-address."+NameService+"."+id] = n.HTTP
	}
	conf["dfs.nameservices"] = NameService
	// A frozen namenode does not break its connections. By default the Java client waits on it for two
	// minutes, or forever before Hadoop 3.4, and by then a writer has lost its lease.
	conf["ipc.client.rpc-timeout.ms"] = "30000"
	conf["dfs.ha.namenodes."+NameService] = strings.Join(ids, ",")
	const proxyProvider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
	conf["dfs.client.failover.proxy.provider."+NameService] = proxyProvider
	return conf
}

// Write creates core-site.xml and hdfs-site.xml in dir, creating dir if needed. If either file exists and was
// not created by Write, Write fails without changing anything.
func (c Cluster) Write(dir string) error {
	if strings.Contains(c.TokenFile, ",") || reference.MatchString(c.TokenFile) {
		return fmt.Errorf("the path %s has a comma or a ${...}, so Hadoop cannot load tokens from it; "+
			"choose another directory", c.TokenFile)
	}
	core, hdfs := filepath.Join(dir, "core-site.xml"), filepath.Join(dir, "hdfs-site.xml")
	if err := cmp.Or(CheckReplaceable(core), CheckReplaceable(hdfs)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Both files get every extra setting, because Hadoop loads hdfs-default.xml after core-site.xml and before
	// hdfs-site.xml, and those defaults override core-site.xml.
	return cmp.Or(c.Extra.With(c.coreSite()).WriteFile(core), c.Extra.With(c.hdfsSite()).WriteFile(hdfs))
}

// CheckReplaceable returns an error if there is a file at path that WriteFile did not write.
func CheckReplaceable(path string) error {
	switch old, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !bytes.HasPrefix(old, []byte(banner)):
		return fmt.Errorf("%s exists, and Tusk did not write it; move it away, or choose another directory", path)
	}
	return nil
}

// With returns a copy of c in which the settings of other take precedence.
func (c Conf) With(other Conf) Conf {
	merged := Conf{}
	maps.Copy(merged, c)
	maps.Copy(merged, other)
	return merged
}

// WriteFile writes c to path in Hadoop's XML format. The file starts with a comment that marks it as written by Tusk,
// and therefore safe to replace.
func (c Conf) WriteFile(path string) error {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	var doc struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []property `xml:"property"`
	}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		doc.Properties = append(doc.Properties, property{name, c[name]})
	}
	text, err := xml.MarshalIndent(doc, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, []byte(banner+string(text)+"\n"), 0o644)
}
