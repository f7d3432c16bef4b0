package integration

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/integration/internal/gendata"
)

var saveHome = flag.String("save-home", "", "first make testdata/homes/`NAME`.zip with this build")

// The files of a saved home are cut from these bytes.
var homeData = gendata.Bytes(1, 2500)

// TestEverySavedHomeOpensWhole holds this build to what earlier ones stored. A
// release that changes a format adds a home, and leaves the others as they are:
//
//	go test ./integration -run TestEverySavedHomeOpensWhole -save-home NAME
func TestEverySavedHomeOpensWhole(t *testing.T) {
	t.Parallel()
	if *saveHome != "" {
		makeHome(t, filepath.Join("testdata", "homes", *saveHome+".zip"))
	}
	homes, err := filepath.Glob("testdata/homes/*.zip")
	if err != nil || len(homes) == 0 {
		t.Fatal("no homes", err)
	}
	for _, path := range homes {
		for way, prepare := range map[string]func(*cluster){
			"as it was left": func(*cluster) {},
			"from its snapshot and log": func(c *cluster) {
				check(c.t, os.Remove(filepath.Join(c.Home, "data", "namenode-namenode1", "state.db")))
			},
			"from its backup": func(c *cluster) { c.ok("tusk restore --yes backup") },
		} {
			t.Run(filepath.Base(path)+" "+way, func(t *testing.T) {
				t.Parallel()
				c := newHome(t)
				saved, err := zip.OpenReader(path)
				check(t, err)
				check(t, errors.Join(os.CopyFS(filepath.Dir(c.Home), saved), saved.Close()))
				prepare(c)
				c.ok(fmt.Sprint("tusk up --port-base ", nextPortBase(t)))
				if way == "from its backup" {
					c.ok("tusk user reinstate ada")
				}
				c.isTheSavedHome()
			})
		}
	}
}

// homeQuestions get the same answers from every build.
var homeQuestions = map[string]string{
	"listing": "hdfs ls -R /",
	"quotas":  "hdfs count -q /data",
}

func (c *cluster) isTheSavedHome() {
	for name, line := range homeQuestions {
		if got, want := c.ok(line).Stdout, c.readLocal(name); got != want {
			c.t.Errorf("%s prints\n%s\nand printed\n%s", line, got, want)
		}
	}
	c.holds("/data/blocks", homeData)
	c.holds("/data/empty", nil)
	c.holds("/data/größe", slices.Concat(homeData[:700], []byte("more")))
	c.holds("/out/part-r-00000", []byte(bearCounts))
	c.ok("hdfs fsck --verify")
	c.hasThisMachinesGroups()
	c.with("TUSK_CREDENTIAL_FILE=ada.credential", "TUSK_NAMENODES="+c.nodes("namenode")[0].Addr).refused("hdfs mkdir /data/x", "user=ada")

	// The open file has its synced bytes and its lease, and can be taken over.
	files := c.client()
	c.holds("/wal", homeData[:1500])
	if _, err := files.Append(c.t.Context(), "/wal"); !errors.Is(err, client.ErrLeased) {
		c.t.Fatalf("an append to the open file: %v", err)
	}
	check(c.t, files.Recover(c.t.Context(), "/wal"))
	appendTo(c.t, files, "/wal", homeData[1500:])
	c.holds("/wal", homeData)

	ids := strings.Fields(c.readLocal("jobs"))
	good, bad := (&scripted{c: c, id: ids[0]}).status(), (&scripted{c: c, id: ids[1]}).status()
	if good.Maps.Done != 1 || len(good.Attempts) != 2 || good.Counters["Map-Reduce Framework"]["Map input records"] != strings.Count(bears, "\n") {
		c.t.Errorf("the job that succeeded is %+v", good)
	}
	if log := c.ok("mrjob logs " + ids[1]).Stdout; !strings.EqualFold(bad.State, "failed") || !strings.Contains(log, "last words") {
		c.t.Errorf("the job that failed is %+v, and its log is %q", bad, log)
	}
	c.ok("mrjob jar wordcount --overwrite /bears /out")
	c.holds("/out/part-r-00000", []byte(bearCounts))
}

// makeHome saves a home, and beside it the working directory with the answers.
func makeHome(t *testing.T, path string) {
	c := newHome(t)
	check(t, os.MkdirAll(c.Home, 0o700))
	check(t, os.WriteFile(filepath.Join(c.Home, "credential"), []byte("public-credential-of-a-test\n"), 0o600))
	// The saved addresses are dialled briefly whenever the home starts, so they lie outside the
	// ports that tests use.
	c.ok("tusk up --workers 2 --block-size 1KiB --port-base 9700")
	c.ok("hdfs mkdir /data")
	c.put("/data/blocks", homeData)
	c.put("/bears", []byte(bears))
	// A recovery leaves a snapshot, and the rest is then in the log.
	for _, line := range []string{"tusk down", "tusk recover --yes", "tusk up", "hdfs touchz /data/empty", "hdfs chown ada:staff /data/empty",
		"hdfs chmod 1750 /data/empty", "hdfs dfsadmin -setQuota 9 -setSpaceQuota 1m /data", "tusk user add ada ada.credential"} {
		c.ok(line)
	}
	files := c.client()
	c.put("/data/größe", homeData[:700])
	appendTo(t, files, "/data/größe", []byte("more"))
	good := strings.TrimSpace(c.ok("mrjob jar wordcount --detach /bears /out").Stdout)
	c.ok("mrjob wait " + good)
	bad := c.Run(t.Context(), nil, "mrjob", "streaming", "--detach", "-D", "mapreduce.map.maxattempts=1",
		"-input", "/bears", "-output", "/never", "-mapper", "sh -c 'echo last words >&2; exit 3'")
	check(t, bad.Err())
	c.run("mrjob wait " + bad.Stdout)
	c.awaitTidy("/bears", "/data", "/out")
	c.writeLocal("jobs", []byte(good+"\n"+bad.Stdout))

	w, err := files.Create(t.Context(), "/wal", client.CreateOptions{})
	check(t, err)
	_, err = w.Write(homeData[:1500])
	check(t, errors.Join(err, w.Sync(), files.Close()))
	w.Abort()
	for name, line := range homeQuestions {
		c.writeLocal(name, []byte(c.ok(line).Stdout))
	}
	c.ok("tusk backup backup")
	c.ok("tusk down")

	root := filepath.Dir(c.Home)
	for _, pattern := range []string{"home/logs", "home/run", "home/data/*/before-*"} {
		paths, err := fs.Glob(os.DirFS(root), pattern)
		for _, p := range paths {
			err = errors.Join(err, os.RemoveAll(filepath.Join(root, p)))
		}
		check(t, err)
	}
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	check(t, errors.Join(z.AddFS(os.DirFS(root)), z.Close(), os.MkdirAll(filepath.Dir(path), 0o755)))
	check(t, os.WriteFile(path, archive.Bytes(), 0o644))
}
