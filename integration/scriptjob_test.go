//go:build peers || accounts

package integration

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tusk/tusk/integration/internal/rig"
)

// scriptJob submits a streaming job of one attempt whose mapper is a shell script. Its output is the directory name,
// in the user's home. Later options take precedence.
func scriptJob(c *cluster, name, script string, options ...string) rig.Result {
	c.t.Helper()
	c.writeLocal(name+".sh", []byte("#!/bin/sh\n"+script))
	check(c.t, os.Chmod(filepath.Join(c.Work, name+".sh"), 0o644))
	return c.Run(c.t.Context(), nil, "mrjob", slices.Concat([]string{
		"streaming", "-D", "mapreduce.map.maxattempts=1", "-D", "mapreduce.job.reduces=0", "-D", "mapreduce.output.textoutputformat.separator=",
		"-file", name + ".sh", "-mapper", name + ".sh", "-input", "/line", "-output", name,
	}, options)...)
}

func scriptOutput(c *cluster, name, script string, options ...string) string {
	c.t.Helper()
	check(c.t, scriptJob(c, name, script, options...).Err())
	return c.ok("hdfs cat " + name + "/part-*").Stdout
}

// defineFS defines fs, which is Hadoop's shell, for a script whose job has "-archives hadoop.tar#hadoop".
const defineFS = `fs() { java -cp "$HADOOP_CONF_DIR:hadoop/jars/*" org.apache.hadoop.fs.FsShell "$@"; }`

// packHadoopsClient writes the local file hadoop.tar, which has the jars of Hadoop's client.
func (c *cluster) packHadoopsClient() {
	c.t.Helper()
	if out, err := exec.Command("peers/peers", "install", "hadoop").CombinedOutput(); err != nil {
		c.t.Fatalf("%v\n%s", err, out)
	}
	peers := cmp.Or(os.Getenv("PEERS_HOME"), os.Getenv("HOME")+"/.cache/hadoop-peers")
	c.prints(fmt.Sprintf("tar cf hadoop.tar -C %s/hadoop jars && chmod 644 hadoop.tar", peers), "")
}
