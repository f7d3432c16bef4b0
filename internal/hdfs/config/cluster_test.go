package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/format/hadoopxml"
)

func TestNamed(t *testing.T) {
	ha := hadoopxml.Conf{
		"fs.defaultFS":                    "hdfs://prod/",
		"dfs.ha.namenodes.prod":           "a, b",
		"dfs.namenode.rpc-address.prod.a": "one:1",
		"dfs.namenode.rpc-address.prod.b": "two:2",
	}
	for _, c := range []struct {
		env  string
		conf hadoopxml.Conf
		want string
	}{
		{"", nil, ""},
		{"a:1, b ,[::1],hdfs://c:3/\r", nil, "a:1 b:8020 [::1]:8020 c:3"},
		{"", ha, "one:1 two:2"},
		{"first:1", ha, "first:1"},
		{"", hadoopxml.Conf{"fs.default.name": "old:9000"}, "old:9000"},
		{"a:port", nil, "error"},
		{",", nil, "error"},
		{"", hadoopxml.Conf{"fs.defaultFS": "s3a://bucket"}, "error"},
		{"", hadoopxml.Conf{"fs.defaultFS": "hdfs://prod", "dfs.ha.namenodes.prod": "a"}, "error"},
	} {
		t.Setenv("TUSK_NAMENODES", c.env)
		addrs, err := Named(c.conf)
		got := strings.Join(addrs, " ")
		if err != nil {
			got = "error"
		}
		if got != c.want {
			t.Errorf("%q with %v gives %q (%v), want %q", c.env, c.conf, got, err, c.want)
		}
	}
}

func TestSplitURI(t *testing.T) {
	for uri, want := range map[string][3]string{
		"hdfs://nn:1/a b/%41": {"hdfs", "nn:1", "/a b/%41"},
		"HDFS://nn":           {"hdfs", "nn", "/"},
		"hdfs:///a":           {"hdfs", "", "/a"},
		"file:/a":             {"file", "", "/a"},
		"/a:/b":               {"", "", "/a:/b"},
		"12:30":               {"", "", "12:30"},
	} {
		if scheme, authority, path := SplitURI(uri); [3]string{scheme, authority, path} != want {
			t.Errorf("%s splits into %q, %q, %q", uri, scheme, authority, path)
		}
	}
}

func TestTheLocalCredentialStaysOnThisMachine(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TUSK_HOME", dir)
	t.Setenv("TUSK_CREDENTIAL_FILE", "")
	if err := os.WriteFile(filepath.Join(dir, "credential"), []byte("\ufeffsecret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Credential([]string{"localhost:1", "[::1]:2"}); got != "secret" {
		t.Errorf("on loopback: %q, %v", got, err)
	}
	if got, err := Credential([]string{"localhost:1", "far.example:2"}); got != "" || err != nil {
		t.Errorf("beyond loopback: %q, %v", got, err)
	}
}
