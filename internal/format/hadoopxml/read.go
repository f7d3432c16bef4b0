// Package hadoopxml reads and writes Hadoop's XML configuration files, so that a machine configured for
// Hadoop's clients also works with Tusk's, and the reverse.
package hadoopxml

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Conf maps Hadoop's keys to their values as written.
type Conf map[string]string

// Load reads core-site.xml and hdfs-site.xml under HADOOP_CONF_DIR. The result is empty if that variable is
// not set.
func Load() (Conf, error) {
	conf := Conf{}
	dir := os.Getenv("HADOOP_CONF_DIR")
	if dir == "" {
		return conf, nil
	}
	// Fail if the directory is missing. Otherwise a typo would make a script fall back to a different
	// cluster.
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("HADOOP_CONF_DIR: %w", err)
	}
	for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
		if err := conf.ReadFile(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return conf, nil
}

// ReadFile adds the properties of one file.
func (c Conf) ReadFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()

	var doc struct {
		Includes   []struct{} `xml:"include"`
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	decoder := xml.NewDecoder(transform.NewReader(f, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	decoder.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if strings.EqualFold(label, "utf-16") {
			return r, nil // BOMOverride has already decoded the UTF-16
		}
		return charset.NewReaderLabel(label, r)
	}
	if err := decoder.Decode(&doc); err != nil {
		return fmt.Errorf("%s is not a Hadoop configuration file: %w", path, err)
	}
	if len(doc.Includes) > 0 {
		return fmt.Errorf("%s includes other files, which Tusk does not follow; put their properties in it", path)
	}
	for _, p := range doc.Properties {
		key := strings.TrimSpace(p.Name)
		// Whitespace around a value is only XML layout, except in a separator, whose value is often just a
		// tab.
		if !strings.HasSuffix(key, ".delimiter") && !strings.Contains(key, ".separator") {
			p.Value = strings.TrimSpace(p.Value)
		}
		c[key] = p.Value
	}
	return nil
}

var reference = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// Limits on variable expansion, which stop a cycle of references.
const (
	maxRounds    = 20
	maxValueSize = 64 << 10
)

// Get returns a key's value with ${other.key} and ${env.NAME} expanded, or "".
func (c Conf) Get(key string) string {
	value := c[key]
	for range maxRounds {
		next := reference.ReplaceAllStringFunc(value, c.resolve)
		if next == value || len(next) > maxValueSize {
			break
		}
		value = next
	}
	return value
}

func (c Conf) resolve(ref string) string {
	key := ref[len("${") : len(ref)-len("}")]
	value, ok := c[key]
	if name, isEnv := strings.CutPrefix(key, "env."); isEnv {
		value, ok = os.LookupEnv(name)
	}
	if !ok {
		return ref
	}
	return value
}
