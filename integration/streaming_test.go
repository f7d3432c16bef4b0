package integration

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/integration/internal/gendata"
)

func TestStreamingRunsShellScripts(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 512")
	c.put("/in", bytes.Repeat([]byte(bears), 30))
	c.writeLocal("map.sh", []byte("#!/bin/sh\necho \"reporter:counter:Files,${mapreduce_map_input_file%%:*},1\" >&2\ntr ' ' '\\n' | awk '{print $1 \"\\t\" ENVIRON[\"EACH\"]}'\n"))
	c.writeLocal("sum.sh", []byte("#!/bin/sh\nexec awk '$1 != k && NR > 1 {print k \"\\t\" n; n = 0} {k = $1; n += $2} END {if (NR) print k \"\\t\" n}'\n"))

	job := c.prints(`hadoop jar /opt/hadoop/hadoop-streaming-3.4.1.jar -D mapred.reduce.tasks=2 -files map.sh,sum.sh \
		-input /in -output /out -mapper map.sh -combiner sum.sh -reducer ./sum.sh -cmdenv EACH=2`, "")
	c.prints("hdfs ls -C /out", "/out/_SUCCESS\n/out/part-00000\n/out/part-00001\n")
	c.prints("hdfs cat '/out/part*' | sort", "Bear\t120\nCar\t180\nDear\t60\nDeer\t60\nRiver\t120\n")
	if counter(job, "hdfs") != 3 || counter(job, "Combine input records") != 270 {
		t.Errorf("want 3 maps, which combine 270 records:\n%s", job.Stderr)
	}

	const once = "mrjob streaming -D mapreduce.map.maxattempts=1 "
	c.says(once+`-input /in -output /failed -mapper "sh -c 'echo no such column >&2; exit 3'"`, 1, "subprocess failed with code 3", "/in:", "no such column", "Streaming Command Failed!")
	c.says(once+"-input /in -output /out -mapper cat", 5, "already exists")
	c.says(once+"-input /missing -output /failed -mapper cat", 5, "does not exist")
	c.says(once+"-input /in -output /failed -files absent -mapper cat", 2, "absent")
	c.says(once+"-input /in", 1, "-output")
	c.prints("hdfs ls -C /", "/in\n/out\n")
}

// Each script runs for longer than the task timeout, and reports progress in a different way.
func TestAStreamingTaskLivesWhileItSaysSomething(t *testing.T) {
	t.Parallel()
	c := up(t, "")
	c.put("/in", []byte("line\n"))
	const job = "mrjob streaming -D mapreduce.task.timeout=3000 -D mapreduce.map.maxattempts=1 -input /in -reducer NONE "
	c.writeLocal("slow.sh", []byte("for i in $(seq 40); do echo busy >&$1; sleep 0.1; done"))
	c.prints(job+"-files slow.sh -mapper 'slow.sh 1' -output /stdout & "+job+"-files slow.sh -mapper 'slow.sh 2' -output /stderr && wait $!", "")
	c.says(job+"-mapper 'sleep 600' -output /silent", 1, "progress")
}

func TestSortWritesOneReplicaInTotalOrder(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2 --block-size 256KiB")
	var text bytes.Buffer
	check(t, gendata.Zipf(&text, 1, 1<<20))
	c.put("/in", text.Bytes())
	c.ok("mrjob jar sort -D mapreduce.job.reduces=3 -D dfs.replication=1 -D mapreduce.map.output.compress=true /in /out")
	c.holds("/out/part-*", []byte(strings.Join(slices.Sorted(strings.Lines(text.String())), "")))
	c.prints("hdfs stat %r '/out/part-*'", "1\n1\n1\n")
}

func TestCompressedAndCombinedInputOnACluster(t *testing.T) {
	t.Parallel()
	c := up(t, "--workers 2")
	c.prints(`mkdir in && for i in 1 2 3 4 5; do echo "a b$i" >in/$i; done && gzip in/5 && : >in/empty && hdfs put in /`, "")
	job := c.ok("mrjob jar wordcount -D mapreduce.job.inputformat.class=CombineTextInputFormat -D mapred.output.compress=true -D mapred.output.compression.codec=zstd /in /out")
	c.prints("hdfs text /out/part-r-00000.zst", "a\t5\nb1\t1\nb2\t1\nb3\t1\nb4\t1\nb5\t1\n")
	if counter(job, "Launched map tasks") != 1 || counter(job, "Data-local map tasks") != 1 {
		t.Errorf("want one local map:\n%s", job.Stderr)
	}
	c.prints("head -c 20 in/5.gz | hdfs put - /in/cut.gz", "")
	c.says("mrjob jar wordcount -D mapreduce.map.maxattempts=1 /in /failed", 1, "/in/cut.gz: the file is truncated")
}
