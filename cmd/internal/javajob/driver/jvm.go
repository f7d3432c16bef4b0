package driver

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/tusk/tusk/cmd/internal/javajob/pipe"
	"github.com/tusk/tusk/cmd/internal/javajob/toolchain"
	"github.com/tusk/tusk/internal/mapred/jobconf"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/proto/jobpb"
)

// overheadMiB is the memory that an attempt needs besides its heap: the JVM's classes, code and threads, and the Go
// task process.
const overheadMiB = 256

// memory returns an attempt's memory budget and its JVM's heap size, in MiB, given the values that the job has set. A
// value below 1 means unset. As in Hadoop, an unset value is derived from the other, so that the heap takes at most
// four fifths of the budget.
func memory(budget, heap int64) (budgetMiB, heapMiB int64) {
	if budget < 1 {
		budget = max(jobconf.DefaultMemoryMiB, heap*5/4, heap+overheadMiB)
	}
	if heap < 1 {
		heap = max(min(budget*4/5, budget-overheadMiB), budget/2)
	}
	return budget, heap
}

// addJVMs sets the memory budgets of the job's maps and reducers, and how their JVMs start.
func (s submission) addJVMs(spec *jobpb.JobSpec) {
	for _, row := range s["jvm"] {
		kind, jvm := jobid.Reduce, &spec.Java.Reduces
		if row.Text(0) == "MAP" {
			kind, jvm = jobid.Map, &spec.Java.Maps
		}
		budget, heap := memory(row.Int(1), row.Int(2))
		spec.Config[jobconf.MemoryKey(kind)] = pipe.Int(budget)
		*jvm = &jobpb.Jvm{Options: taskOptions(heap, row.Text(3), toolchain.SplitOptions(row.Text(4)))}
		for _, variable := range s["env"] {
			if variable.Text(0) == row.Text(0) {
				(*jvm).Environment = append((*jvm).Environment, variable.Text(1))
			}
		}
	}
}

var collectorOption = regexp.MustCompile(`^-XX:\+Use\w+GC$`)

// compilerOptions make the JVM's optimizing compiler start later and inline less. The defaults suit a server that runs
// for days: in a task of a few seconds they spend more time compiling than the task spends running.
var compilerOptions = []string{
	"-XX:Tier4InvocationThreshold=100000", "-XX:Tier4MinInvocationThreshold=20000",
	"-XX:Tier4CompileThreshold=200000", "-XX:Tier4BackEdgeThreshold=400000",
	"-XX:InlineSmallCode=1000", "-XX:FreqInlineSize=100", "-XX:MaxInlineLevel=9",
}

// taskOptions returns the options of a task's JVM. The options that the job sets, own, come last and so take
// precedence.
func taskOptions(heapMiB int64, logLevel string, own []string) []string {
	hadoopLogLevel := logLevel
	if logLevel == "INFO" {
		hadoopLogLevel = "WARN"
	}
	options := append(toolchain.JVMOptions(),
		fmt.Sprintf("-Xmx%dm", heapMiB),
		"-Dlog4j.configuration=tusk/mapreduce/task-log4j.properties",
		"-Dtusk.log.level="+logLevel, "-Dtusk.hadoop.log.level="+hadoopLogLevel)
	// Use the serial garbage collector, since a task's slot is one core, unless the job's options choose a collector: the
	// JVM refuses to start with two.
	if !slices.ContainsFunc(own, collectorOption.MatchString) {
		options = append(options, "-XX:+UseSerialGC")
	}
	return slices.Concat(options, compilerOptions, own)
}
