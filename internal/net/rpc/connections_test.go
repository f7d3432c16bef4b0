package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/connlimit"
	"github.com/tusk/tusk/proto/fspb"
)

func TestConnectionsAreBoundedAndOnlyACredentialKeepsOne(t *testing.T) {
	usual := connectionLimits
	defer func() { connectionLimits = usual }()
	connectionLimits = connlimit.Limits{Total: 2, PerAddress: 9}
	synctest.Test(t, func(t *testing.T) {
		l, server := bufconn.Listen(1<<16), NewServer("secret")
		fspb.RegisterClusterServiceServer(server, fspb.UnimplementedClusterServiceServer{})
		go func() { _ = server.Serve(l) }()
		defer server.Stop()
		// call makes one call on a new connection, and leaves the connection open.
		call := func(credential string) (io.Closer, error) {
			conn, err := grpc.NewClient("passthrough:///server", grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return l.DialContext(ctx) }))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = conn.Close() })
			ctx := metadata.AppendToOutgoingContext(t.Context(), credentialKey, credential, versionKey, Version)
			_, err = fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
			return conn, errcode.FromGRPC(err)
		}
		wantAdmitted := func(want bool) io.Closer {
			t.Helper()
			start := time.Now()
			conn, err := call("secret")
			refused := errors.Is(err, errcode.Unavailable) && strings.Contains(err.Error(), "limit of 2 gRPC connections")
			if admitted := strings.Contains(err.Error(), "not implemented"); admitted != want || refused == want || time.Since(start) > 0 {
				t.Fatalf("after %s, got error %v", time.Since(start), err)
			}
			return conn
		}

		first := wantAdmitted(true)
		if _, err := call("wrong"); !errors.Is(err, errcode.Unauthenticated) {
			t.Fatal(err)
		}
		wantAdmitted(false)
		time.Sleep(credentialTimeout + time.Second)
		wantAdmitted(true)
		wantAdmitted(false)
		_ = first.Close()
		synctest.Wait()
		wantAdmitted(true)
	})
}
