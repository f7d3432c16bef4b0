package integration

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/rig"
)

// The shell's own deletes are in testdata/shell/undelete.txtar.
func TestWhatAnyProtocolDeletesOrReplacesIsUndeleted(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	namenode := c.leader("namenode")
	h, web := colinmarc(t, rig.Superuser, namenode.Addr), webHDFS{t, namenode.HTTP, rig.Superuser}
	for name, lose := range map[string]func(dir string){
		"ipc-delete":      func(dir string) { check(t, h.Remove(dir+"/f")) },
		"ipc-delete-tree": func(dir string) { check(t, h.RemoveAll(dir)) },
		"ipc-rename-over": func(dir string) {
			writeWith(t, h.Create, dir+"/new", []byte("new"))
			check(t, h.Rename(dir+"/new", dir+"/f"))
		},
		"web-delete": func(dir string) { web.want("DELETE "+dir+"/f op=DELETE", "", http.StatusOK, "true") },
		"web-delete-tree": func(dir string) {
			web.want("DELETE "+dir+" op=DELETE&recursive=true", "", http.StatusOK, "true")
		},
		"web-overwrite": func(dir string) {
			web.want("PUT "+dir+"/f op=CREATE&overwrite=true", "new", http.StatusCreated, "")
		},
	} {
		dir := "/" + name
		check(t, h.Mkdir(dir, 0o755))
		writeWith(t, h.Create, dir+"/f", []byte(name))
		lose(dir)
		c.ok("hdfs undelete " + dir + "/f " + dir + ".back")
		wantRead(t, h, dir+".back", []byte(name))
	}
}

func TestRetainedSpaceIsShownUntilItIsFreed(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	console := c.leader("jobtracker").HTTP + "/cluster"
	shows := func(want int64, words string) {
		t.Helper()
		var page clusterPage
		if _, err := c.visit(console, &page); err != nil || page.Totals.Retained != want {
			t.Errorf("the console shows %d bytes, %v; want %d", page.Totals.Retained, err, want)
		}
		resp, err := http.Get(console)
		check(t, err)
		defer resp.Body.Close()
		if html, err := io.ReadAll(resp.Body); err != nil || strings.Contains(string(html), words) != (want > 0) {
			t.Errorf("with %d bytes retained, the cluster page is (%v):\n%s", want, err, html)
		}
		if report := c.run("tusk doctor").Stdout; strings.Contains(report, words) != (want > 0) {
			t.Errorf("with %d bytes retained, the doctor says:\n%s", want, report)
		}
	}
	c.put("/kept", make([]byte, 2048))
	c.put("/skipped", make([]byte, 1024))
	c.ok("hdfs rm /kept")
	c.ok("hdfs rm -skipTrash /skipped")
	shows(3*2048, "Deleted files hold up to 6.0 KiB") // the file asks for three replicas
	c.awaitReplicas(1)

	c.ok("hdfs expunge -immediate")
	shows(0, "Deleted files")
	c.awaitReplicas(0)
}
