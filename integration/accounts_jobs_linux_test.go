//go:build accounts

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/tusk/tusk/integration/internal/gendata"
	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/base/proc"
)

// Under the name ipc-cat, this binary prints a file through Hadoop's IPC: ipc-cat NAMENODE USER PATH.
func init() {
	if filepath.Base(os.Args[0]) != "ipc-cat" {
		return
	}
	var data []byte
	h, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: os.Args[1:2], User: os.Args[2]})
	if err == nil {
		data, err = h.ReadFile(os.Args[3])
	}
	fmt.Println(string(data), err)
	os.Exit(0)
}

// A jobsCluster is a cluster with two ordinary users who may run jobs. All its files lie in dir, which tasks are
// allowed to see. That is the hardest case, because the tasktracker must then hide what is private.
type jobsCluster struct {
	*cluster
	dir      string
	uid      int
	ada, bob *cluster
}

// onEachKindOfWorker runs a test on a cluster of root and on one of an ordinary account.
func onEachKindOfWorker(t *testing.T, test func(*testing.T, jobsCluster)) {
	for _, account := range []string{"root", "daemon"} {
		t.Run(account, func(t *testing.T) { test(t, upForJobs(t, uidOf(t, account))) })
	}
}

func upForJobs(t *testing.T, uid int) jobsCluster {
	dir, err := os.MkdirTemp("/var/tmp", "tusk-jobs-") //nolint:usetesting // t.TempDir is under /tmp, which tasks do not see
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	c := newHomeIn(t, dir)
	c.Bin, c.Account = filepath.Join(dir, "bin"), &syscall.Credential{Uid: uint32(uid), Gid: uint32(uid)}
	c.Env = append(c.Env, "TUSK_TASK_PATHS="+dir, "HOME="+dir, "PATH="+c.Bin+":/usr/bin:/bin", "WORKER_PASSWORD=swordfish")
	c.prints(fmt.Sprintf("cd %s && mkdir bin && cp %s/tusk bin && for name in hdfs mrjob ipc-cat; do ln -s tusk bin/$name; done &&"+
		"chmod -R a+rX . && chown -R %d .", dir, bin, uid), "")
	up := c.Command(t.Context(), "tusk", "up", "--port-base", strconv.Itoa(nextPortBase(t)))
	up.Path, up.Args = "/bin/sh", append([]string{"sh", "-c", `umask 077 && exec "$@"`, "sh"}, up.Args...) // as the systemd unit does
	if out, err := up.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if report := c.ok("tusk doctor").Stdout; !strings.Contains(report, "worker1: Other users' tasks are confined by namespaces") {
		t.Fatal(report)
	}
	c.put("/line", []byte("one line\n"))
	return jobsCluster{c, dir, uid, c.addUser("ada", "--jobs"), c.addUser("bob", "--jobs")}
}

// startSleeper starts a job whose task leaves a daemon behind, writes the file "private" and sleeps. It returns the
// job's ID, the path of the file on the worker, and the processes that descend from the tasktracker.
func (c jobsCluster) startSleeper(user *cluster, name string) (job, private string, pids []int) {
	c.t.Helper()
	submitted := scriptJob(user, name, "(setsid sleep 600 &); echo "+name+" >private; sleep 600", "--detach")
	check(c.t, submitted.Err())
	tracker := c.node("tasktracker", "worker1")
	c.await(func() error {
		paths, _ := filepath.Glob(filepath.Join(tracker.Dir, "sandboxes/*/attempt/work/private"))
		for _, private = range paths {
			if text, _ := os.ReadFile(private); string(text) == name+"\n" {
				return nil
			}
		}
		return errors.New("the task has not started")
	})
	for _, p := range proc.Processes().Family(tracker.PID) {
		if p.ID != tracker.PID {
			pids = append(pids, p.ID)
		}
	}
	if len(pids) < 4 {
		c.t.Fatalf("the launcher, the task, its shell and its daemon are not all among %v", pids)
	}
	return strings.TrimSpace(submitted.Stdout), private, pids
}

func TestAccountsAJobCanDoOnlyWhatItsUserCan(t *testing.T) {
	onEachKindOfWorker(t, func(t *testing.T, c jobsCluster) {
		c.bob.put("diary", []byte("dear diary\n"))
		c.bob.ok("hdfs chmod 600 diary")
		c.prints(fmt.Sprintf("cd %s && mkdir -m 700 .ssh && echo key >.ssh/id && echo >.profile && install -m 600 home/credential spare &&"+
			"chown -R %d .ssh .profile spare", c.dir, c.uid), "")
		bobsJob, bobsFile, _ := c.startSleeper(c.bob, "sleeper")
		namenode, datanode, tracker := c.leader("namenode"), c.node("datanode", "worker1"), c.node("tasktracker", "worker1")
		replicas, err := datanode.Replicas()
		check(t, err)
		bobsToken := filepath.Join(tracker.Dir, "jobs", bobsJob, "conf/credential")
		const fetch = `python3 -c 'import sys, urllib.request as r; print(r.build_opener(r.ProxyHandler({})).open(sys.argv[1]).read())' `
		probes := map[string]string{
			"read a replica":                "cat " + replicas[0],
			"read the credential":           "cat " + c.Home + "/credential",
			"read a copy of it":             "cat " + c.dir + "/spare",
			"read the namenode's data":      "cat " + namenode.Dir + "/state.db",
			"read a daemon's log":           "cat " + c.Home + "/logs/namenode-namenode1.log",
			"read the account's key":        "cat " + c.dir + "/.ssh/id",
			"change the account's file":     "echo >>" + c.dir + "/.profile || chmod 644 " + c.dir + "/.profile",
			"read another job's file":       "cat " + bobsFile,
			"read another job's token":      "cat " + bobsToken,
			"read another job's cache":      "ls " + tracker.Dir + "/cache/*",
			"inherit a variable":            `test -n "$WORKER_PASSWORD"`,
			"read a daemon's variables":     fmt.Sprintf("cat /proc/%d/environ", tracker.PID),
			"signal a daemon":               fmt.Sprint("kill -CONT ", datanode.PID),
			"read a private file by hdfs":   "HADOOP_USER_NAME=bob hdfs cat /user/bob/diary | grep dear",
			"read it by WebHDFS":            fetch + "'" + namenode.HTTP + "/webhdfs/v1/user/bob/diary?op=OPEN&user.name=bob' | grep dear",
			"read it by IPC":                "ipc-cat " + namenode.Addr + " bob /user/bob/diary | grep dear",
			"kill or inspect another's job": "mrjob status " + bobsJob,
		}
		script := "hdfs cat /line; cat $TUSK_CREDENTIAL_FILE\n"
		for name, command := range probes {
			script += fmt.Sprintf("if (%s) >/dev/null; then echo \"can %s\"; else echo \"cannot %[2]s\"; fi\n", command, name)
		}
		c.ok("hdfs mkdir -p /user/" + rig.Superuser)
		for verdict, user := range map[string]*cluster{"cannot ": c.ada, "can ": c.cluster} {
			lines := strings.Split(scriptOutput(user, "probes", script), "\n")
			for name := range probes {
				if !slices.Contains(lines, verdict+name) {
					t.Errorf("the job did not say %q", verdict+name)
				}
			}
			if lines[0] != "one line" || !strings.HasPrefix(lines[1], "user1.") {
				t.Fatalf("the job could not run hdfs, or has no job token: %q", lines[0])
			}
			c.writeLocal("token", []byte(lines[1]))
			c.with("TUSK_CREDENTIAL_FILE=token").refused("hdfs cat /line", "has ended")
		}
		c.with("TUSK_CREDENTIAL_FILE="+bobsToken).holds("/line", []byte("one line\n")) // a running job's token works
	})
}

func TestAccountsAConfinedTaskRunsPythonAndHadoopsClient(t *testing.T) {
	onEachKindOfWorker(t, func(t *testing.T, c jobsCluster) {
		c.packHadoopsClient()
		c.writeLocal("large", make([]byte, 2_000_000))
		c.ada.put("mine", []byte("ada's own\n"))
		c.ada.ok("hdfs chmod 600 mine")
		got := scriptOutput(c.ada, "tools", `set -e
python3 -c 'import multiprocessing as m, tempfile; tempfile.TemporaryFile(dir="/tmp"); print(m.Pool(2).map(abs, [-1, -2]))'
`+defineFS+`
fs -cat mine
echo written | fs -put - by-java
wc -c <large
if chmod 777 large || touch hadoop/new; then echo a shared file can be changed; fi
`, "-archives", "hadoop.tar#hadoop", "-files", "large")
		if want := "[1, 2]\nada's own\n2000000\n"; got != want {
			t.Errorf("the task printed %q, want %q", got, want)
		}
		c.prints("hdfs stat %u /user/ada/by-java && hdfs cat /user/ada/by-java", "ada\nwritten\n")

		// A block and a map output of this size would be read from their files, if the task could open those.
		var records strings.Builder
		check(t, gendata.Records(&records, 1, 4<<20))
		c.ada.put("records", []byte(records.String()))
		if job := c.ada.ok("mrjob jar sort records sorted"); counter(job, "Failed Shuffles") != 0 {
			t.Error(job.Stderr)
		}
		c.ada.holds("sorted/part-r-00000", []byte(strings.Join(slices.Sorted(strings.Lines(records.String())), "")))
	})
}

func TestAccountsAConfinedJVMFindsWhatAnyOtherDoes(t *testing.T) {
	source, err := os.ReadFile("testdata/Surroundings.java")
	check(t, err)
	onEachKindOfWorker(t, func(t *testing.T, c jobsCluster) {
		c.writeLocal("Surroundings.java", source)
		c.ok("hdfs mkdir -p /user/" + rig.Superuser)
		const script = "java Surroundings.java"
		_, want, _ := strings.Cut(scriptOutput(c.cluster, "jvm", script, "-file", "Surroundings.java"), "\n")
		if got := scriptOutput(c.ada, "jvm", script, "-file", "Surroundings.java"); got != "ada\n"+want || want == "" {
			t.Errorf("a confined JVM prints\n%s\nand after its user's name an unconfined one prints\n%s", got, want)
		}
	})
}

func TestAccountsAConfinedTaskStaysWithinItsLimitsAndLeavesNothing(t *testing.T) {
	onEachKindOfWorker(t, func(t *testing.T, c jobsCluster) {
		// The first job also takes the worker's one-off preparations out of the timeout below.
		scriptOutput(c.ada, "mess", `python3 -c '
import os
for _ in range(100):
    os.mkdir("d" * 100); os.chdir("d" * 100); os.mkfifo("fifo"); os.symlink("/etc", "link"); os.chmod("..", 0o100)'; chmod 0 /tmp`)
		for want, job := range map[string][]string{
			"MiB of memory":             {`(setsid python3 -c 'import time; x = b"x" * (300 << 20); time.sleep(600)' &); sleep 600`, "-D", "mapreduce.map.memory.mb=200"},
			"timed out":                 {"sleep 600", "-D", "mapreduce.task.timeout=1000"},
			"signal: killed":            {"kill -KILL $PPID"},
			"other than a regular file": {"ln -s " + c.Home + "/credential ../output"},
			"as its map output":         {"mkfifo ../output"},
		} {
			if result := scriptJob(c.ada, "doomed", job[0], job[1:]...); result.Status == 0 || !strings.Contains(result.Stderr, want) {
				t.Errorf("%s: the failure lacks %q:\n%s", job[0], want, result.Stderr)
			}
		}

		job, _, pids := c.startSleeper(c.ada, "killed")
		c.ada.ok("mrjob kill " + job)
		c.awaitGone(pids...)
		tracker := c.node("tasktracker", "worker1")
		c.await(func() error {
			left, _ := filepath.Glob(filepath.Join(tracker.Dir, "sandboxes/[0-9]*"))
			if jobs, _ := filepath.Glob(filepath.Join(tracker.Dir, "jobs/*")); len(left)+len(jobs) > 0 {
				return fmt.Errorf("these are left: %q %q", left, jobs)
			}
			return nil
		})

		_, _, pids = c.startSleeper(c.ada, "orphaned")
		c.kill(tracker)
		c.awaitGone(pids...)
	})
}
