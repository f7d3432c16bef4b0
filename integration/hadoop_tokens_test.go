//go:build peers

package integration

import (
	"fmt"
	"strings"
	"testing"
)

// TestHadoopActsAsATokensOwner runs Hadoop's clients against a cluster that believes no stated name, even on loopback.
// They are given only HADOOP_CONF_DIR, and their environment claims to be the superuser.
func TestHadoopActsAsATokensOwner(t *testing.T) {
	c := newHome(t)
	c.Env = append(c.Env, "TUSK_TLS=always", "TUSK_HADOOP_TOKEN_NETWORKS=127.0.0.0/8")
	c.ok(fmt.Sprint("tusk up --namenodes 3 --port-base ", nextPortBase(t)))
	ada := c.addUser("ada", "")
	c.writeLocal("bears", []byte(bears))
	wantAdas := func(path string) {
		t.Helper()
		if listing := c.ok("hdfs ls -d " + path).Stdout; !strings.Contains(listing, " ada ") {
			t.Errorf("%s is not ada's: %s", path, listing)
		}
	}
	wantRefusal := func(words string, args ...string) {
		t.Helper()
		cmd := peersCommand(t, c.Work, append([]string{"hadoop-fs"}, args...)...)
		if strings.HasPrefix(args[1], "/") {
			cmd.Env = append(cmd.Env, "HADOOP_CONF_DIR=conf")
		}
		if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), words) {
			t.Errorf("%s: %v, %s; want %q", args, err, out, words)
		}
	}

	wantRefusal("needs a delegation token", "-ls", "hdfs://"+c.follower().Addr+"/")
	succeed(t, ada.hadoopClient("hadoop-fs", "-put", "bears", "hdfs://"+c.follower().Addr+"/user/ada/ipc"))
	wantAdas("/user/ada/ipc")
	if got := string(succeed(t, ada.hadoopClient("hadoop-jar", javaJar(t, "Tokens"), "Tokens", "hold", "/user/ada"))); got != "0\nflushed\n" {
		t.Errorf("a token's holder sees %q", got)
	}
	succeed(t, ada.hadoopClient("spark", peersScript(t, "spark_copy.py"), "/user/ada/ipc", "/user/ada/spark"))
	wantAdas("/user/ada/spark/part-00000")

	copyOver := ada.hadoopClient("hadoop-fs", "-cp", "/user/ada/ipc", "webhdfs://tusk/user/ada/web")
	c.kill(c.leader("namenode"))
	succeed(t, copyOver)
	wantAdas("/user/ada/web")
	c.holds("/user/ada/web", []byte(bears))
	c.ok("tusk user revoke ada")
	wantRefusal("the token of ada has expired or been cancelled", "-ls", "/")

	// Here the cluster credential needs a token too, and gets one unasked.
	succeed(t, c.hadoopClient("hadoop-fs", "-mkdir", "/superusers"))
}

func TestHadoopManagesTokens(t *testing.T) {
	c := up(t, "--namenodes 3")
	c.addUser("ada", "")
	java := c.hadoopClient("hadoop-jar", javaJar(t, "Tokens"), "Tokens", "manage", "hdfs://tusk/user/ada", "webhdfs://tusk/user/ada")
	if got, want := string(succeed(t, java)), strings.Repeat("ada\ntrue\nInvalidToken\n", 2); got != want {
		t.Errorf("Java sees %q, want %q", got, want)
	}
}
