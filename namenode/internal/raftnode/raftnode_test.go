package raftnode

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/namenode/internal/fsmpb"
	"github.com/tusk/tusk/proto/fspb"
)

func TestOnlyLaterPingsConfirmARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		term, depose := context.WithCancel(t.Context())
		replies := make(chan bool)
		var pingers sync.WaitGroup
		q := newReadIndex(term, &pingers, func(id raft.ServerID) bool { return id == "up" && <-replies })
		confirmed := make(chan bool, 2)
		for range 2 {
			go func() { confirmed <- q.confirm(t.Context(), []raft.ServerID{"up", "down"}) }()
			synctest.Wait()
		}

		replies <- true // to a ping that left before the second read began
		synctest.Wait()
		if len(confirmed) != 1 || !<-confirmed {
			t.Fatal("one old reply must confirm exactly one read")
		}
		replies <- false
		time.Sleep(pingPause / 2)
		depose()
		if <-confirmed {
			t.Error("a deposed leader confirmed a read")
		}
		pingers.Wait()
	})
}

func listening(t *testing.T, id string, secret auth.Secret, hints ...string) (*peers, string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := newPeers(id, secret, l, func(string) []string { return hints })
	t.Cleanup(func() { _ = p.Close() })
	return p, l.Addr().String()
}

func TestDialFindsOnlyTheMemberItMeans(t *testing.T) {
	_, successor := listening(t, "new", "secret")
	_, foreign := listening(t, "old", "another secret")
	member, moved := listening(t, "old", "secret")

	lost, _ := listening(t, "me", "secret", successor, foreign)
	if _, err := lost.Dial("old", 0); !errors.Is(err, errWrongPeer) {
		t.Errorf("got %v", err)
	}
	finder, _ := listening(t, "me", "secret", successor, foreign, moved)
	out, err := finder.Dial("old", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	in, err := member.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	if in.RemoteAddr().String() != out.LocalAddr().String() {
		t.Errorf("the member accepted %s, and not %s", in.RemoteAddr(), out.LocalAddr())
	}
}

func TestDialerMustProveTheCredential(t *testing.T) {
	p, _ := listening(t, "id", "secret")
	client, server := net.Pipe()
	defer client.Close()
	go func() {
		// The best that a dialer without the secret can do is to echo the listener's own proof.
		_, _ = client.Read(nil)
		if reply, err := exchange(client, append([]byte{'R', handshakeVersion}, nonce()...), nonceSize+sha256.Size); err == nil {
			_, _ = client.Write(reply[nonceSize:])
		}
	}()
	if err := p.acceptHandshake(server); !errors.Is(err, errWrongPeer) {
		t.Errorf("got %v", err)
	}
}

func TestLogEntries(t *testing.T) {
	data, err := encodeCommand(&fsmpb.Command{Term: 3, RequestId: "id"})
	if err != nil {
		t.Fatal(err)
	}
	if e, err := DecodeEntry(&raft.Log{Term: 3, Data: data}); err != nil || e.Command.GetRequestId() != "id" {
		t.Errorf("got %v, %v", e, err)
	}
	if e, err := DecodeEntry(&raft.Log{Term: 5, Data: data}); err != nil || e.Command != nil {
		t.Errorf("in a later term: got %v, %v", e, err)
	}
	for i := range data {
		data[i] ^= 1
		l := &raft.Log{Index: 1, Term: 3, Data: data}
		_, applying := DecodeEntry(l)
		storing := raftLog{LogStore: raft.NewInmemStore()}.StoreLogs([]*raft.Log{l})
		if !errors.Is(applying, errcode.Corrupt) || !errors.Is(storing, errcode.Corrupt) {
			t.Errorf("with byte %d damaged: got %v and %v", i, applying, storing)
		}
		data[i] ^= 1
	}
	if _, err := encodeCommand(&fsmpb.Command{RequestId: string(make([]byte, maxEntrySize))}); !errors.Is(err, errcode.Limit) {
		t.Errorf("a huge command: got %v", err)
	}
}

func TestAnEntryWithAnUnknownFieldIsNotApplied(t *testing.T) {
	newer := &fspb.MkdirRequest{Path: "/a"}
	newer.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	cmd := &fsmpb.Command{Op: &fsmpb.Command_Mkdir{Mkdir: newer}}

	data, _ := proto.MarshalOptions{}.MarshalAppend([]byte{entryFormat}, cmd)
	data = binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
	if _, err := DecodeEntry(&raft.Log{Index: 7, Data: data}); !errors.Is(err, errcode.Unsupported) || !strings.Contains(err.Error(), "entry 7: its command has a field") {
		t.Errorf("from a newer leader: got %v", err)
	}
}

func TestAnotherProtocolVersionIsRefusedByName(t *testing.T) {
	p, addr := listening(t, "member", "secret")
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if reply, err := exchange(conn, append([]byte{'R', 9}, nonce()...), 1); err != nil || reply[0] != handshakeVersion {
		t.Errorf("a newer dialer was told %v (%v)", reply, err)
	}

	ours, theirs := net.Pipe()
	defer ours.Close()
	go func() {
		_, _ = io.ReadFull(theirs, make([]byte, helloSize))
		_, _ = theirs.Write([]byte{9})
	}()
	if err := p.dialHandshake(ours, "newer"); !errors.Is(err, errcode.Unsupported) || !strings.Contains(err.Error(), "version 9 of the namenodes' protocol and this one 1") {
		t.Errorf("got %v", err)
	}
}
