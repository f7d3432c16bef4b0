package toolchain

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
)

func jarOfDefaults(t *testing.T, coreDefault string) string {
	f, err := os.Create(filepath.Join(t.TempDir(), "hadoop.jar"))
	if err != nil {
		t.Fatal(err)
	}
	w := zip.NewWriter(f)
	err = w.AddFS(fstest.MapFS{"core-default.xml": {Data: []byte(coreDefault)}})
	if err := errors.Join(err, w.Close(), f.Close()); err != nil {
		t.Fatal(err)
	}
	return f.Name()
}

func TestCompactDefaultsKeepEveryValueOfTheFirstJar(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	tools := Toolchain{Jars: []string{jarOfDefaults(t, `<?xml version="1.0"?>
<!-- a licence -->
<configuration>
  <property>
    <name>a</name>
    <value> x &amp;
 <![CDATA[<description>]]></value>
    <description>Some <b>words</b>.</description>
  </property>
  <property><name>b</name><description/><value/><final>true</final></property>
</configuration>
`), jarOfDefaults(t, "<configuration/>")}}
	const want = `<?xml version="1.0"?><configuration><property><name>a</name><value> x &amp;
 <![CDATA[<description>]]></value></property><property><name>b</name><value/><final>true</final></property>` +
		"</configuration>"

	jars := tools.WithCompactDefaults()
	jar, err := zip.OpenReader(jars[0])
	if err != nil {
		t.Fatal(err)
	}
	defer jar.Close()
	if got, err := fs.ReadFile(jar, "core-default.xml"); string(got) != want || !slices.Equal(jars[1:], tools.Jars) {
		t.Errorf("the jars are %q, and the first has %s, %v", jars, got, err)
	}

	tools.Jars = []string{jarOfDefaults(t, "<configuration>")}
	if jars := tools.WithCompactDefaults(); !slices.Equal(jars, tools.Jars) {
		t.Errorf("with a broken file of defaults, the jars are %q", jars)
	}
}
