//go:build peers

package integration

import (
	"regexp"
	"strings"
	"testing"
)

// TestHadoopJVMsMapClassDataArchives runs a job as an ordinary user, whose tasks are confined where that is possible.
// The reducer's JVM has an option that the archive does not fit.
func TestHadoopJVMsMapClassDataArchives(t *testing.T) {
	c := up(t, "")
	ada := c.addUser("ada", "--jobs")
	c.ensureJobsRun("ada")
	ada.put("in", []byte("a b a\n"))
	home := strings.TrimSpace(string(succeed(t, peersCommand(t, ".", "hadoop-home", "3.4.2"))))
	driver := ada.Command(t.Context(), "hadoop", "jar", javaJar(t, "WordCount"), "WordCount",
		"-Dmapreduce.map.java.opts=-verbose:class", "-Dmapreduce.reduce.java.opts=-XX:-UseCompressedOops", "in", "out")
	driver.Env = append(driver.Env, "XDG_CACHE_HOME="+t.TempDir(), "HADOOP_HOME="+home, "HADOOP_OPTS=-verbose:class")
	driversLog := string(succeed(t, driver))
	ada.holds("out/part-r-00000", []byte("a\t2\nb\t1\n"))
	tasksLog := ada.ok("mrjob logs " + regexp.MustCompile(`job_\w+`).FindString(ada.ok("mrjob list").Stdout)).Stdout

	archived := regexp.MustCompile(`org\.apache\.hadoop\.\S+ source: shared objects file`)
	parsed := regexp.MustCompile(`org\.apache\.hadoop\.\S+ source: file:`)
	for jvm, log := range map[string]string{"driver": driversLog, "map": tasksLog} {
		if a, p := len(archived.FindAllString(log, -1)), len(parsed.FindAllString(log, -1)); a <= 10*p {
			t.Errorf("the %s has %d of Hadoop's classes from the archive, and %d from jars", jvm, a, p)
		}
	}
	if complaint := regexp.MustCompile(`.*(\[cds|shared archive).*`).FindString(tasksLog); complaint != "" {
		t.Errorf("a JVM that cannot use the archive says %q", complaint)
	}
}
