package rpc

import (
	"errors"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

func TestAnotherProtocolVersionIsRefusedByName(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer("secret")
	fspb.RegisterClusterServiceServer(server, fspb.UnimplementedClusterServiceServer{})
	go func() { _ = server.Serve(l) }()
	defer server.Stop()
	conn, err := grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	ctx, cluster := metadata.AppendToOutgoingContext(t.Context(), credentialKey, "secret", versionKey, "9"), fspb.NewClusterServiceClient(conn)
	_, unary := cluster.Register(ctx, &fspb.RegisterRequest{})
	beats, streaming := cluster.Heartbeat(ctx)
	if streaming == nil {
		_, streaming = beats.Recv()
	}
	for _, err := range []error{errcode.FromGRPC(unary), errcode.FromGRPC(streaming)} {
		if !errors.Is(err, errcode.Unsupported) || !strings.Contains(err.Error(), `version "9" and the server "`+Version+`"`) {
			t.Errorf("got %v", err)
		}
	}
}
