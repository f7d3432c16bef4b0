package rpc

import (
	"errors"
	"net"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// fromNewerRelease adds a field that no message has.
func fromNewerRelease[M proto.Message](m M) M {
	m.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	return m
}

// heartbeatEcho answers a heartbeat, so that the stream's check is what refuses one.
type heartbeatEcho struct {
	fspb.UnimplementedClusterServiceServer
}

func (heartbeatEcho) Heartbeat(stream fspb.ClusterService_HeartbeatServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	return stream.Send(&fspb.HeartbeatResponse{})
}

func TestARequestWithAnUnknownFieldIsRefused(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer("secret")
	fspb.RegisterClusterServiceServer(server, heartbeatEcho{})
	fspb.RegisterJobStoreServiceServer(server, fspb.UnimplementedJobStoreServiceServer{})
	var serving sync.WaitGroup
	serving.Go(func() { _ = Serve(t.Context(), server, l) })
	t.Cleanup(serving.Wait)
	conn, err := Dial(l.Addr().String(), "secret")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	cluster := fspb.NewClusterServiceClient(conn)
	beat := func(req *fspb.HeartbeatRequest) error {
		stream, err := cluster.Heartbeat(t.Context())
		if err == nil {
			_ = stream.Send(req) // Recv has the outcome
			_, err = stream.Recv()
		}
		return err
	}
	if err := beat(&fspb.HeartbeatRequest{Usage: &fspb.Usage{}}); err != nil {
		t.Fatalf("a request without unknown fields: %v", err)
	}
	_, atTop := cluster.Status(t.Context(), fromNewerRelease(&fspb.StatusRequest{}))
	_, inList := fspb.NewJobStoreServiceClient(conn).UpdateRecords(t.Context(),
		&fspb.UpdateRecordsRequest{Put: []*fspb.Record{{}, fromNewerRelease(&fspb.Record{})}})
	inStream := beat(&fspb.HeartbeatRequest{Usage: fromNewerRelease(&fspb.Usage{})})
	for message, err := range map[string]error{"StatusRequest": atTop, "Record": inList, "Usage": inStream} {
		if !errors.Is(err, errcode.Unsupported) || !strings.Contains(err.Error(), "field 999 of tusk.fs.v1."+message) {
			t.Errorf("%s: got %v", message, err)
		}
	}
}
