package integration

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

// Where possible, each input expands to more than the memory cap, so a process that read all of it
// into memory would die.
func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	shared := upCapped(t, "")
	shared.put("/bears", []byte(bears))
	for name, push := range map[string]func(*cluster){
		"commands": (*cluster).pushCommands,
		"ports":    (*cluster).pushPorts,
		"calls":    (*cluster).pushCalls,
		"jobs":     (*cluster).pushJobs,
		"records":  (*cluster).pushRecords,
	} {
		t.Run(name, func(t *testing.T) { push(&cluster{shared.Rig, t}) })
	}
	shared.holds("/bears", []byte(bears))
	shared.ok("mrjob jar wordcount /bears /counts")
	shared.lostNobody()
}

func (c *cluster) commandExceeds(limit, line string) {
	c.t.Helper()
	words := strings.Fields(line)
	c.exceeds(limit, c.runCapped(words[0], words[1:]...))
}

func (c *cluster) pushCommands() {
	c.commandExceeds("limit is 255", "hdfs mkdir /"+strings.Repeat("n", 7000))
	c.commandExceeds("limit is 1000", "hdfs mkdir -p "+strings.Repeat("/d", 3000))
	c.commandExceeds("limit is 8000", "hdfs mkdir -p "+strings.Repeat("/d", 50_000))
	c.commandExceeds("limit is 255", "hdfs chown "+strings.Repeat("u", 100_000)+" /bears")
	c.commandExceeds("limit is 512", "hdfs setrep 30000 /bears")
	c.commandExceeds("1 TiB", "hdfs touchz -D dfs.blocksize=1024t /wide")
	c.commandExceeds("10000 alternatives", "hdfs ls /"+strings.Repeat("{a,b}", 60))
	c.commandExceeds("from 1 to 64", "tusk up --workers 1000000")
	c.commandExceeds("65536 bytes", "tusk worker --config /dev/zero")
	c.commandExceeds("4096 bytes", "tusk worker --credential-file /dev/zero")
}

// pushPorts sends requests that declare a size of gigabytes, or that really are that large.
func (c *cluster) pushPorts() {
	namenode, datanode := c.nodes("namenode")[0], c.nodes("datanode")[0]
	const huge = 2<<30 - 1
	c.exceeds("limit is 1048576", answerTo(namenode.Addr, binary.BigEndian.AppendUint32([]byte("hrpc\x09\x00\x00"), huge), 0))
	c.exceeds("limit of 131072", answerTo(datanode.Addr, binary.AppendUvarint([]byte{0, 28, 80}, huge), 0))
	for _, n := range c.nodes("") {
		c.exceeds("431 Request Header Fields Too Large", answerTo(strings.TrimPrefix(n.HTTP, "http://"), []byte("GET /"), huge))
	}
}

// answerTo sends head, and then filler bytes for as long as the server reads them. It returns the
// server's answer as an error.
func answerTo(addr string, head []byte, filler int) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, err := conn.Write(head)
		for chunk := bytes.Repeat([]byte("x"), 64<<10); err == nil && filler > 0; filler -= len(chunk) {
			_, err = conn.Write(chunk)
		}
	}()
	answer := make([]byte, 1000)
	n, err := io.ReadAtLeast(conn, answer, 1)
	err = errors.Join(fmt.Errorf("%q", answer[:n]), err, conn.Close())
	<-sent
	return err
}

func (c *cluster) pushCalls() {
	cfg, err := c.Config()
	check(c.t, err)
	dial := func(credential string) fspb.NamespaceServiceClient {
		conn, err := rpc.Dial(cfg.Namenodes[0], auth.Secret(credential))
		check(c.t, err)
		c.t.Cleanup(func() { _ = conn.Close() })
		return fspb.NewNamespaceServiceClient(conn)
	}
	ctx, member := c.t.Context(), dial(cfg.Credential)
	_, err = member.Stat(ctx, &fspb.StatRequest{Path: strings.Repeat("p", 64<<20)}, grpc.MaxCallSendMsgSize(1<<30))
	c.exceeds("limit is 1048576", err)
	_, err = member.Concat(ctx, &fspb.ConcatRequest{Target: "/bears", Sources: slices.Repeat([]string{"/bears"}, 100_000)})
	c.exceeds("limit is 524288", err)
	_, err = member.Stat(rpc.WithUser(ctx, strings.Repeat("u", 10_000)), &fspb.StatRequest{Path: "/"})
	c.exceeds("at most 255 bytes", err)

	// Once decoded, each of these requests would take about 100 bytes of memory for every two bytes
	// sent.
	outsider, err := rpc.Dial(cfg.Namenodes[0], "wrong")
	check(c.t, err)
	defer outsider.Close()
	one, err := proto.Marshal(&fspb.UpdateRecordsRequest{Put: []*fspb.Record{{}}})
	check(c.t, err)
	bomb := &fspb.UpdateRecordsRequest{}
	bomb.ProtoReflect().SetUnknown(bytes.Repeat(one, 500_000))
	c.exceeds("credential was refused", together(40, func(int) error {
		_, err := fspb.NewJobStoreServiceClient(outsider).UpdateRecords(ctx, bomb)
		return err
	}))
}

func (c *cluster) pushJobs() {
	ctx, jobs := c.t.Context(), c.jobClient()
	submit := func(input, key, value string) error {
		_, err := jobs.Submit(ctx, &jobpb.JobSpec{Name: "wordcount", Inputs: []string{input}, Output: "/never", Config: map[string]string{key: value}})
		return err
	}
	c.exceeds("limit is 131072", submit("/bears", "padding", strings.Repeat("x", 10<<20)))
	c.exceeds("from 0 to 100000", submit("/bears", "mapreduce.job.reduces", "2000000000"))
	c.exceeds("at most 200 bytes", submit("/bears", "mapreduce.job.name", strings.Repeat("n", 10_000)))
	c.put("/centres", bytes.Repeat([]byte("1,2\n"), 2_000_000))
	c.put("/data.txt", []byte("1,2\n"))
	c.commandExceeds("more than 1000000 coordinates", "mrjob jar kmeans / /never /centres")
	c.put("/bytes", make([]byte, 8<<20))
	c.exceeds("more than 1000000 splits", submit("/bytes", "mapreduce.input.fileinputformat.split.maxsize", "1"))
}

func (c *cluster) pushRecords() {
	var member bytes.Buffer
	w := gzip.NewWriter(&member)
	_, _ = w.Write(bytes.Repeat([]byte("x"), 1<<20)) // Close returns its error
	check(c.t, w.Close())
	c.put("/line.gz", bytes.Repeat(member.Bytes(), 4<<10)) // one line of 4 GiB
	const once = "-D mapreduce.map.maxattempts=1 "
	c.commandExceeds("longer than 67108864 bytes", "mrjob jar wordcount "+once+"/line.gz /never")

	const huge, text = "\x7f\xff\xff\xff", "\x19org.apache.hadoop.io.Text"
	c.put("/chunk.snappy", []byte(huge+huge))
	c.commandExceeds("limit of 67108864 bytes", "mrjob jar wordcount "+once+"/chunk.snappy /never")
	c.put("/record.seq", []byte("SEQ\x06"+text+text+strings.Repeat("\x00", 6+16)+huge+"\x00\x00\x00\x01"))
	c.commandExceeds("limit of 268435456 bytes", "hdfs text /record.seq")

	stream := func(mapper string) error {
		_, args := c.script(mapper, "/never", "mapreduce.map.maxattempts=1")
		return c.runCapped("mrjob", args...)
	}
	c.putLines(1)
	c.exceeds("longer than 67108864 bytes", stream("cat /dev/zero"))
	c.exceeds("over 128 bytes", stream("yes reporter:counter:g,"+strings.Repeat("n", 1000)+",1 >&2"))

	var archive bytes.Buffer
	check(c.t, tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "vast", Size: 1 << 40}))
	c.writeLocal("vast.tar", archive.Bytes())
	c.commandExceeds("more than 16 GiB", "mrjob streaming "+once+"-archives vast.tar -input /in -output /never -mapper cat")
}
