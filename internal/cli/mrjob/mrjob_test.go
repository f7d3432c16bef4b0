package mrjob

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/client/mr"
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

		"jar wordcont /in /out":                                 `there is no job named "wordcont"; the built-in jobs are: wordcount`,
		"jar wordcount /in":                                     "wordcount needs an input and an output",
		"jar wordcount --overwite /in /out":                     "unknown flag: --overwite",
		"jar wordcount -D reduces /in /out":                     `-D takes key=value, not "reduces"`,
		"jar wordcount -Dmapreduce.job.reduces=many /in /out":   `mapreduce.job.reduces is "many", but must be a whole number`,
		"jar wordcount -D mapreduce.task.io.sort.mb=0 /in /out": `mapreduce.task.io.sort.mb is "0"`,
	} {
		if out, err := execute(t, args); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || out != "" {
			t.Errorf("mrjob %s: %q, %v; want %q", args, out, err, want)
		}
	}
}

func TestJarAloneListsTheJobs(t *testing.T) {
	if out, err := execute(t, "jar"); err != nil || !strings.Contains(out, "wordcount  count the words") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestProgressAndCountersReadAsHadoops(t *testing.T) {
	var out strings.Builder
	p := progress{out: &out}
	p.show(mr.Status{State: mr.Running, Waiting: "no workers"})
	p.show(mr.Status{State: mr.Running, Waiting: "no workers"})
	p.show(mr.Status{State: mr.Succeeded, MapPercent: 100, ReducePercent: 100})
	printCounters(&out, []mr.Total{{Group: "A ", Name: "x", Value: 1}, {Group: "A ", Name: "y", Value: 2}, {Group: "B", Name: "z"}})
	const want = " map 0% reduce 0%\nWaiting: no workers\n map 100% reduce 100%\nCounters: 3\n\tA \n\t\tx=1\n\t\ty=2\n\tB\n\t\tz=0\n"
	if out.String() != want {
		t.Errorf("got %q", &out)
	}
}
