package rpc

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/proto/fspb"
)

// announce returns the error of a call whose answer breaks off after its length.
func announce(t *testing.T, length uint32) error {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write(binary.BigEndian.AppendUint32([]byte{0}, length))
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	conn, err := Dial(server.Listener.Addr().String(), "secret")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = fspb.NewNamespaceServiceClient(conn).Stat(t.Context(), &fspb.StatRequest{})
	return err
}

func TestAnAnswerPastTheLimitIsRefusedUnread(t *testing.T) {
	if err := announce(t, 256<<20); err == nil || !strings.Contains(err.Error(), "EOF") {
		t.Errorf("one at the limit was not read to where it broke off: %v", err)
	}
	if err := announce(t, 256<<20+1); !errors.Is(err, errcode.Limit) || !strings.Contains(err.Error(), "268435456") {
		t.Errorf("one past the limit: %v", err)
	}
}

func TestCallsPastTheLimitOfAConnectionWait(t *testing.T) {
	const limit = 4096
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		finish, l := make(chan struct{}), bufconn.Listen(window)
		server := NewServer("secret", func(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error) {
			begun.Add(1)
			<-finish
			return &fspb.StatResponse{}, nil
		})
		fspb.RegisterNamespaceServiceServer(server, fspb.UnimplementedNamespaceServiceServer{})
		go func() { _ = server.Serve(l) }()
		defer server.Stop()
		conn, err := grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return l.Dial() }))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()

		ctx, results := metadata.AppendToOutgoingContext(t.Context(), credentialKey, "secret", versionKey, Version), make(chan error, limit+1)
		for range cap(results) {
			go func() {
				_, err := fspb.NewNamespaceServiceClient(conn).Stat(ctx, &fspb.StatRequest{})
				results <- err
			}()
		}
		if synctest.Wait(); begun.Load() != limit || len(results) > 0 {
			t.Errorf("%d calls have begun, and %d have ended", begun.Load(), len(results))
		}
		close(finish)
		for range cap(results) {
			if err := <-results; err != nil {
				t.Fatal(err)
			}
		}
	})
}
