package rpc

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/proto/fspb"
)

// verbose answers with a name of 8 MiB, and refuses a path by quoting it.
type verbose struct {
	fspb.UnimplementedNamespaceServiceServer
}

func (verbose) Stat(_ context.Context, req *fspb.StatRequest) (*fspb.StatResponse, error) {
	if req.GetPath() != "" {
		return nil, errcode.NotFound.Errorf("%q", req.GetPath())
	}
	return &fspb.StatResponse{Status: &fspb.FileStatus{Name: strings.Repeat("n", 8<<20)}}, nil
}

func dialVerbose(t *testing.T, credential auth.Secret, observers ...grpc.UnaryServerInterceptor) *grpc.ClientConn {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer("secret", observers...)
	fspb.RegisterNamespaceServiceServer(server, verbose{})
	go func() { _ = server.Serve(l) }()
	t.Cleanup(server.Stop)
	conn, err := Dial(l.Addr().String(), credential)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestRequestsAreBoundedAndAnswersMayBeLong(t *testing.T) {
	namenode := fspb.NewNamespaceServiceClient(dialVerbose(t, "secret"))
	stat := func(pathSize int, opts ...grpc.CallOption) error {
		_, err := namenode.Stat(t.Context(), &fspb.StatRequest{Path: strings.Repeat("\x00", pathSize)}, opts...)
		return err
	}
	if err := stat(0); err != nil {
		t.Errorf("a long answer: %v", err)
	}
	if err := stat(100_000); !errors.Is(err, errcode.NotFound) {
		t.Errorf("a long error: %.200v", err)
	}
	for side, opts := range map[string][]grpc.CallOption{"caller": nil, "server": {grpc.MaxCallSendMsgSize(2 * maxRequest)}} {
		if err := stat(maxRequest, opts...); !errors.Is(err, errcode.Limit) || !strings.Contains(err.Error(), "the limit is 1048576") {
			t.Errorf("a long request, met by the %s: %.200v", side, err)
		}
	}
}

func TestAnUnauthenticatedCallerIsRefusedBeforeItsRequestIsRead(t *testing.T) {
	seen := make(chan string, 2)
	conn := dialVerbose(t, "wrong", func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		resp, err := handle(ctx, req)
		seen <- info.FullMethod + " " + string(errcode.KindOf(err))
		return resp, err
	})
	for _, method := range []string{"/made.Up/Method", fspb.NamespaceService_Stat_FullMethodName} {
		call, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true}, method)
		if err == nil {
			err = call.RecvMsg(&fspb.StatResponse{}) // having sent nothing
		}
		if !errors.Is(err, errcode.Unauthenticated) {
			t.Errorf("%s: %v", method, err)
		}
	}
	if got := <-seen; got != fspb.NamespaceService_Stat_FullMethodName+" UNAUTHENTICATED" || len(seen) > 0 {
		t.Errorf("the observer saw %s, and %d more", got, len(seen))
	}
}
