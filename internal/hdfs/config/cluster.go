// Package config reads Tusk's settings from the environment and the config file, and uses them and Hadoop's
// configuration to determine which cluster to use, with which credential, and as which user. It never starts
// a cluster.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tusk/tusk/internal/format/hadoopxml"
	"github.com/tusk/tusk/internal/hdfs/clusterdir"
	"github.com/tusk/tusk/internal/net/auth"
)

const defaultPort = "8020"

// User returns the user name for calls to the cluster: HADOOP_USER_NAME, or else the login name.
func User() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid()) // a container's user may have no name
}

// Named returns the namenode addresses in TUSK_NAMENODES or the config file, or else those of fs.defaultFS in
// conf. It returns nil if none of these names a cluster.
func Named(conf hadoopxml.Conf) ([]string, error) {
	given, err := Load("")
	if err != nil {
		return nil, err
	}
	if list := given.Get("namenodes"); list.Text != "" {
		addrs, err := Namenodes(list.Text, conf)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", list.Source, err)
		}
		return addrs, nil
	}
	uri := cmp.Or(conf.Get("fs.defaultFS"), conf.Get("fs.default.name"))
	if uri == "" {
		return nil, nil
	}
	scheme, authority, _ := SplitURI(uri)
	if scheme == "" {
		authority = uri // Hadoop also accepts a bare host:port
	} else if scheme != "hdfs" {
		return nil, fmt.Errorf("fs.defaultFS is %s, which is not an hdfs:// address; change it, or set TUSK_NAMENODES", uri)
	}
	addrs, err := Namenodes(authority, conf)
	if err != nil {
		return nil, fmt.Errorf("fs.defaultFS: %w", err)
	}
	return addrs, nil
}

// Namenodes converts list to host:port addresses. The list is either comma-separated hosts, or an HA
// nameservice ID that conf defines.
func Namenodes(list string, conf hadoopxml.Conf) ([]string, error) {
	hosts := fields(list)
	if ids := fields(conf.Get("dfs.ha.namenodes." + list)); len(ids) > 0 {
		hosts = nil
		for _, id := range ids {
			key := "dfs.namenode.rpc-address." + list + "." + id
			if conf.Get(key) == "" {
				return nil, fmt.Errorf("the name service %s lists %s, but %s is not set", list, id, key)
			}
			hosts = append(hosts, conf.Get(key))
		}
	}
	if len(hosts) == 0 {
		return nil, fmt.Errorf("%q names no namenode; give host:port", list)
	}
	for i, host := range hosts {
		addr, err := withPort(strings.TrimSuffix(strings.TrimPrefix(host, "hdfs://"), "/"))
		if err != nil {
			return nil, err
		}
		hosts[i] = addr
	}
	return hosts, nil
}

func fields(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func withPort(host string) (string, error) {
	addr := host
	if !strings.Contains(host, ":") || strings.HasSuffix(host, "]") {
		addr += ":" + defaultPort
	}
	_, port, err := net.SplitHostPort(addr)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return "", fmt.Errorf("%q is not a host:port address", host)
	}
	return addr, nil
}

// SplitURI splits scheme://authority/path or scheme:/path. As in Hadoop, nothing is unescaped, and a string
// of any other form is returned as the path.
func SplitURI(s string) (scheme, authority, path string) {
	scheme, rest, ok := strings.Cut(s, ":/")
	if !ok || scheme == "" || strings.Contains(scheme, "/") {
		return "", "", s
	}
	scheme = strings.ToLower(scheme)
	if rest, ok := strings.CutPrefix(rest, "/"); ok {
		authority, path, _ = strings.Cut(rest, "/")
		return scheme, authority, "/" + path
	}
	return scheme, "", "/" + rest
}

// Credential returns the credential to present to the namenodes at addrs. It reads the file that
// TUSK_CREDENTIAL_FILE or the config file names. If neither names one, it uses the local cluster's
// credential, but only for loopback addresses. If there is no credential the result is empty, and the first
// RPC reports that.
func Credential(addrs []string) (auth.Secret, error) {
	given, err := Load("")
	if err != nil {
		return "", err
	}
	if path := given.Get("credential-file").Text; path != "" {
		return readCredential(path, given)
	}
	if slices.ContainsFunc(addrs, func(addr string) bool { return !auth.IsLoopback(addr) }) {
		return "", nil
	}
	dir, err := clusterdir.Default()
	if err != nil {
		return "", err
	}
	secret, err := readCredential(dir.CredentialFile(), given)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return secret, err
}

// LocalCredential returns the credential of the local cluster in dir, ignoring any configured credential
// file.
func LocalCredential(dir clusterdir.Dir) (auth.Secret, error) {
	return readCredential(dir.CredentialFile(), nil)
}

func readCredential(path string, given Settings) (auth.Secret, error) {
	tls := given.Get("tls")
	policy, err := auth.ParsePolicy(tls.Text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", tls.Source, err)
	}
	secret, err := auth.ReadSecret(path)
	return secret.WithPolicy(policy), err
}
