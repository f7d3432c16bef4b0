package mrjob

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
)

var errConnected = errors.New("connect was called")

func execute(t *testing.T, args string) (stdout string, err error) {
	cmd := Command(func(context.Context) (client.Config, error) { return client.Config{}, errConnected })
	var out strings.Builder
	cmd.SetArgs(strings.Fields(args))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SilenceUsage = true
	err = cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestArgumentsAreCheckedBeforeConnecting(t *testing.T) {
	for args, want := range map[string]string{
		"jar wordcount /in /out": errConnected.Error(),
		"jar -Da=b,c wordcount /a -D mapreduce.job.reduces=0 /b /out --overwrite": errConnected.Error(),

		"jar wordcont /in /out":                                 `there is no job named "wordcont"; the built-in jobs are: grep, join, kmeans, sort, wordcount`,
		"jar wordcount /in":                                     "the usage is: mrjob jar wordcount [OPTION]... IN... OUT",
		"jar kmeans --detach /in /out":                          "cannot detach",
		"jar grep /in /out (":                                   "missing closing )",
		"jar /bin/sh /in /out":                                  "/bin/sh is not a Go job's binary",
		"jar wordcount --overwite /in /out":                     "unknown option --overwite",
		"jar wordcount -D reduces /in /out":                     `"reduces" for flag -D: it takes key=value`,
		"jar wordcount -Dmapreduce.job.reduces=many /in /out":   `mapreduce.job.reduces is "many", but must be a whole number`,
		"jar wordcount -D mapreduce.task.io.sort.mb=0 /in /out": `mapreduce.task.io.sort.mb is "0"`,
	} {
		if out, err := execute(t, args); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || out != "" {
			t.Errorf("mrjob %s: %q, %v; want %q", args, out, err, want)
		}
	}
}

func TestJarAloneListsTheJobs(t *testing.T) {
	if out, err := execute(t, "jar"); err != nil || !strings.Contains(out, "count the words") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestABadJarIsRefusedBeforeJavaIsLookedFor(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("page.jar", []byte("<html>"), 0o644); err != nil {
		t.Fatal(err)
	}
	for jar, want := range map[string]string{"wc.jar": "there is no jar wc.jar", "page.jar": "cannot be read as a jar"} {
		if _, err := execute(t, "jar "+jar+" WordCount /in /out"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", jar, err)
		}
	}
}

func TestTheValueOfAnOptionIsNotTakenForTheJob(t *testing.T) {
	for _, option := range []string{"--D a=b", "-conf c.xml", "-files a", "--archives a.zip", "--task-binary ./linux", "-files=a", "--overwrite"} {
		if _, err := execute(t, "jar "+option+" wordcont /in /out"); err == nil || !strings.Contains(err.Error(), `no job named "wordcont"`) {
			t.Errorf("%s: got %v", option, err)
		}
	}
}
