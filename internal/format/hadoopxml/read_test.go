package hadoopxml

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const site = `<?xml version="1.0" encoding="UTF-8"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<configuration>
  <!-- a comment -->
  <property><name>host</name><value>süß</value></property>
  <property>
    <name> fs.defaultFS </name>
    <value>
      hdfs://${host}:${env.PORT}
    </value>
  </property>
  <property><name>loop</name><value>${loop}${loop}</value></property>
</configuration>
`

func load(t *testing.T, text string) (Conf, error) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("HADOOP_CONF_DIR", dir)
	t.Setenv("PORT", "9000")
	if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load()
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(site, "UTF-8", "UTF-16", 1))
	for name, text := range map[string]string{
		"clean":   site,
		"CRLF":    strings.ReplaceAll(site, "\n", "\r\n"),
		"BOM":     "\ufeff" + site,
		"UTF-16":  utf16,
		"Latin-1": strings.NewReplacer("UTF-8", "ISO-8859-1", "süß", "s\xfc\xdf").Replace(site),
	} {
		conf, err := load(t, text)
		if got := conf.Get("fs.defaultFS"); err != nil || got != "hdfs://süß:9000" {
			t.Errorf("%s: %q, %v", name, got, err)
		}
		if got := conf.Get("loop"); len(got) > maxValueSize {
			t.Errorf("%s: a cycle grew to %d bytes", name, len(got))
		}
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for _, text := range []string{"", "<configuration>", `<configuration><xi:include href="more.xml"/></configuration>`} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "core-site.xml") {
			t.Errorf("%q: %v", text, err)
		}
	}
	t.Setenv("HADOOP_CONF_DIR", filepath.Join(t.TempDir(), "typo"))
	if _, err := Load(); err == nil {
		t.Error("a directory that does not exist was accepted")
	}
}
