package integration

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/proto/hadooppb"
)

// callIPC makes one Hadoop IPC call by hand, so that a test can choose the call ID and send false
// values. It returns the message of the exception, if there is one.
func callIPC(t *testing.T, addr string, id int32, method string, req, reply proto.Message) string {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	sent, client := []byte("hrpc\x09\x00\x00"), []byte(t.Name())
	for _, messages := range [][]proto.Message{
		{&hadooppb.CallHeader{Id: new(int32(-3)), Client: client}, &hadooppb.Introduction{User: &hadooppb.Introduction_User{Name: new(rig.Superuser)}}},
		{&hadooppb.CallHeader{Id: &id, Client: client}, &hadooppb.Method{Name: &method, Protocol: new("org.apache.hadoop.hdfs.protocol.ClientProtocol"), Version: new(uint64(1))}, req},
	} {
		var frame bytes.Buffer
		for _, m := range messages {
			check(t, errorOf(protodelim.MarshalTo(&frame, m)))
		}
		sent = append(binary.BigEndian.AppendUint32(sent, uint32(frame.Len())), frame.Bytes()...)
	}
	check(t, errorOf(conn.Write(sent)))

	in, header := bufio.NewReader(conn), new(hadooppb.ReplyHeader)
	check(t, errorOf(io.CopyN(io.Discard, in, 4)))
	check(t, protodelim.UnmarshalFrom(in, header))
	if header.GetOutcome() == hadooppb.Outcome_OUTCOME_SUCCESS {
		check(t, protodelim.UnmarshalFrom(in, reply))
	}
	return header.GetMessage()
}

func aLengthThatAWriterClaimsIsNotTrusted(t *testing.T, c *cluster) {
	addr, path, holder := c.follower().Addr, new("/claimed"), new("writer")
	var added hadooppb.BlockReply
	exception := callIPC(t, addr, 1, "create", &hadooppb.CreateRequest{
		Path: path, Holder: holder, Permission: &hadooppb.Permission{Mode: new(uint32(0o644))},
		Flags: new(uint32(1)), Parents: new(false), Replication: new(int32(3)), BlockSize: new(int64(1 << 20)),
	}, new(hadooppb.StatusReply))
	exception += callIPC(t, addr, 2, "addBlock", &hadooppb.AddBlockRequest{Path: path, Holder: holder}, &added)
	exception += callIPC(t, addr, 3, "fsync", &hadooppb.FlushedRequest{Path: path, Holder: holder, LastBlockLength: new(int64(100))}, new(hadooppb.Empty))
	if exception != "" {
		t.Fatal(exception)
	}

	unwritten := added.Block.Block
	unwritten.Length = new(uint64(100))
	for method, req := range map[string]proto.Message{
		"addBlock": &hadooppb.AddBlockRequest{Path: path, Holder: holder, Previous: unwritten},
		"complete": &hadooppb.CompleteRequest{Path: path, Holder: holder, Last: unwritten},
	} {
		if got := callIPC(t, addr, 4, method, req, new(hadooppb.Empty)); !strings.Contains(got, "worker1 does not hold it") {
			t.Errorf("%s of a block that was never written: %q", method, got)
		}
	}
	// Recovery would wait for ever if the 100 bytes had been recorded.
	check(t, c.client().Recover(t.Context(), *path))
	c.holds(*path, nil)
}

func retriesHappenOnceAcrossAFailOver(t *testing.T, c *cluster) {
	leader, follower := c.leader("namenode"), c.follower()
	listed, alone := colinmarc(t, rig.Superuser, append([]string{leader.Addr}, c.namenodeAddrs()...)...), colinmarc(t, rig.Superuser, follower.Addr)
	check(t, listed.Mkdir("/before", 0o755))
	rename := func(addr string, id int32) bool {
		var reply hadooppb.BoolReply
		if exception := callIPC(t, addr, id, "rename", &hadooppb.RenameRequest{Path: new("/before"), Destination: new("/after")}, &reply); exception != "" {
			t.Fatal(exception)
		}
		return reply.GetValue()
	}
	first := rename(leader.Addr, 1)

	c.kill(leader)
	writeWith(t, alone.Create, "/held", []byte("through the election"))
	if retry, fresh := rename(follower.Addr, 1), rename(follower.Addr, 2); !first || !retry || fresh {
		t.Errorf("a rename gave %v, its retry %v and a new call %v; want true, true and false", first, retry, fresh)
	}
	_, _ = listed.Stat("/") // this client fails the call that finds its connection broken
	wantRead(t, listed, "/held", []byte("through the election"))
}
