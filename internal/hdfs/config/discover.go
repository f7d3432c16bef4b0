// Package config works out, from a process's surroundings, which cluster is
// meant, with which credential, and as which user. It starts nothing.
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

// User returns the name that calls are made under.
func User() string {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid()) // a container's user may have no name
}

// Named returns the namenodes that TUSK_NAMENODES or the config file names, or else
// those of conf's default file system. It returns none if nothing names a cluster.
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
		authority = uri // Hadoop still takes a bare host:port
	} else if scheme != "hdfs" {
		return nil, fmt.Errorf("fs.defaultFS is %s, which is not an hdfs:// address; change it, or set TUSK_NAMENODES", uri)
	}
	addrs, err := Namenodes(authority, conf)
	if err != nil {
		return nil, fmt.Errorf("fs.defaultFS: %w", err)
	}
	return addrs, nil
}

// Namenodes turns a list of hosts, or the name of one of conf's name services,
// into host:port addresses.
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

// SplitURI splits scheme://authority/path or scheme:/path. As in Hadoop,
// nothing is unescaped, and a string of any other form is all path.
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

// Credential returns the credential to show to the namenodes at addrs: the one in
// the file that TUSK_CREDENTIAL_FILE or the config file names, or else the local
// cluster's, which never leaves the machine. It is empty if there is none, and the
// first call then says so.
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

// LocalCredential returns the credential of a local cluster, whatever else is named.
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
