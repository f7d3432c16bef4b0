// Package discover works out, from a process's surroundings, which cluster is
// meant, with which credential, and as which user. It starts nothing.
package discover

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tusk/tusk/internal/auth"
	"github.com/tusk/tusk/internal/hadoopconf"
	"github.com/tusk/tusk/internal/home"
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

// Named returns the namenodes that TUSK_NAMENODES names, or else those of
// conf's default file system. It returns none if neither names a cluster.
func Named(conf hadoopconf.Conf) ([]string, error) {
	if list := os.Getenv("TUSK_NAMENODES"); list != "" {
		addrs, err := Namenodes(list, conf)
		if err != nil {
			return nil, fmt.Errorf("TUSK_NAMENODES: %w", err)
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
func Namenodes(list string, conf hadoopconf.Conf) ([]string, error) {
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

// Credential returns the credential to show to the namenodes at addrs: the one
// in TUSK_CREDENTIAL_FILE, or else the local cluster's, which never leaves the
// machine. It is empty if there is none, and a namenode then says so.
func Credential(addrs []string) (auth.Secret, error) {
	if path := os.Getenv("TUSK_CREDENTIAL_FILE"); path != "" {
		return auth.ReadSecret(path)
	}
	if slices.ContainsFunc(addrs, func(addr string) bool { return !IsLoopback(addr) }) {
		return "", nil
	}
	dir, err := home.Default()
	if err != nil {
		return "", err
	}
	secret, err := auth.ReadSecret(dir.CredentialFile())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return secret, err
}

// IsLoopback reports whether a host:port address can only mean this machine.
func IsLoopback(addr string) bool {
	host, _, _ := net.SplitHostPort(addr)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}
