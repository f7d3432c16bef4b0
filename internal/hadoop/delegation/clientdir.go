package delegation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/format/writable"
)

const (
	// TokenFileName is the name of the token file in a directory that WriteClientDir wrote.
	TokenFileName = "tusk.token"

	// tokenFileMagic starts a token file: "HDTS", and the format's version.
	tokenFileMagic = "HDTS\x00"

	envFileName = "hadoop-env.sh"
	envBanner   = "# Written by \"tusk hadoop-conf\", which replaces it when run again.\n"
)

// WriteClientDir writes a directory, for HADOOP_CONF_DIR, with which Hadoop's clients reach the cluster and present
// t. The directory has the files of hadoopxml.Cluster.Write, the token file, and a hadoop-env.sh unless the user has
// put one there. core-site.xml names the token file by its absolute path.
func WriteClientDir(ctx context.Context, dir string, cluster hadoopxml.Cluster, t Token) error {
	owner, err := t.claimedUser()
	if err != nil {
		return err
	}
	if cluster.TokenFile, err = filepath.Abs(filepath.Join(dir, TokenFileName)); err != nil {
		return err
	}
	if err := cluster.Write(dir); err != nil {
		return err
	}
	if err := WriteTokenFile(ctx, cluster.TokenFile, cluster, t); err != nil {
		return err
	}
	env := filepath.Join(dir, envFileName)
	if _, err := os.Lstat(env); !errors.Is(err, fs.ErrNotExist) && !startsWith(env, envBanner) {
		return nil
	}
	// The Java client finds its home and trash directories by its own idea of the user's name, not by the token.
	export := "export HADOOP_USER_NAME='" + strings.ReplaceAll(owner.Name, "'", `'\''`) + "'\n"
	return os.WriteFile(env, []byte(envBanner+export), 0o644)
}

// RemoveFromClientDir removes the token file and the hadoop-env.sh that WriteClientDir wrote in dir, if any.
func RemoveFromClientDir(dir string) (err error) {
	for name, start := range map[string]string{TokenFileName: tokenFileMagic, envFileName: envBanner} {
		if path := filepath.Join(dir, name); startsWith(path, start) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func startsWith(path, start string) bool {
	content, _ := os.ReadFile(path)
	return bytes.HasPrefix(content, []byte(start))
}

// WriteTokenFile creates or replaces a file, for HADOOP_TOKEN_FILE_LOCATION, that only its owner can read. The file
// holds t under every service name by which a client may look for the cluster's token. WriteTokenFile resolves any
// namenode's host name, because Hadoop's clients look tokens up by IP address.
//
//	"HDTS" | 0 | vint count | for each entry: alias, identifier, password, kind, service | 0 secret keys
func WriteTokenFile(ctx context.Context, path string, cluster hadoopxml.Cluster, t Token) error {
	entries := tokenEntries(ctx, cluster)
	content := writable.AppendVInt([]byte(tokenFileMagic), len(entries))
	for _, e := range entries {
		content = t.append(appendField(content, e.alias()), e.kind, e.service)
	}
	// A new file is renamed into place, because an existing file may be readable by others.
	f, err := os.CreateTemp(filepath.Dir(path), ".token")
	if err != nil {
		return err
	}
	_, err = f.Write(append(content, 0))
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// A tokenEntry is a kind and a service name, by which a client selects a token.
type tokenEntry struct {
	kind    Kind
	service string
}

// alias returns the entry's key in a token file. A client that finds the service's name as a key does not ask for
// another token. Both kinds of WebHDFS share a port and so a service name, and only one of them can have that key.
func (e tokenEntry) alias() string {
	if e.kind == SecureWebHDFS && !strings.HasPrefix(e.service, "ha-") {
		return "swebhdfs:" + e.service
	}
	return e.service
}

func tokenEntries(ctx context.Context, cluster hadoopxml.Cluster) []tokenEntry {
	entries := []tokenEntry{
		{IPC, "ha-hdfs:" + hadoopxml.NameService},
		{WebHDFS, "ha-webhdfs:" + hadoopxml.NameService},
		{SecureWebHDFS, "ha-swebhdfs:" + hadoopxml.NameService},
	}
	for _, n := range cluster.Namenodes {
		for _, service := range serviceNames(ctx, n.Addr) {
			entries = append(entries, tokenEntry{IPC, service})
		}
		for _, service := range serviceNames(ctx, n.HTTP) {
			entries = append(entries, tokenEntry{WebHDFS, service}, tokenEntry{SecureWebHDFS, service})
		}
	}
	return entries
}

// serviceNames returns the host:port addr, and the same port at each IP address of the host. A host that cannot be
// resolved is no error, since the other namenodes may be enough.
func serviceNames(ctx context.Context, addr string) []string {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil
	}
	names := []string{strings.ToLower(addr)}
	ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
	for _, ip := range ips {
		if name := net.JoinHostPort(ip.Unmap().String(), port); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
