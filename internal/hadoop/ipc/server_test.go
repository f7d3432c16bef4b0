package ipc

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/hadooppb"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	plain    = []byte("hrpc\x09\x00\x00")
	withSasl = []byte("hrpc\x09\x00\xdf")
	greeting = slices.Concat(plain, introduction("ann"))
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return l
}

// serve starts a server, and returns its address.
func serve(t *testing.T, l net.Listener, stall time.Duration) string {
	// Only Linux vouches for a caller on loopback, so loopback is listed too.
	open := compat.Gate{Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Superuser: true}
	return start(t, l, &Server{Gate: open, stall: stall})
}

// start gives s its methods and starts it, and returns its address.
func start(t *testing.T, l net.Listener, s *Server) string {
	type path = hadooppb.PathRequest
	s.Protocol, s.Log, s.Methods = "test", slog.New(slog.DiscardHandler), map[string]Method{
		"claims": Handle(func(ctx context.Context, _ *path) (*path, error) {
			return &path{Path: new(string(BlockToken(ctx).GetClaims()))}, nil
		}),
		"echo": Handle(func(ctx context.Context, req *path) (*path, error) {
			return &path{Path: new(rpc.User(rpc.AsIncoming(ctx)) + req.GetPath())}, nil
		}),
		"fail": Handle(func(context.Context, *path) (*path, error) { return nil, errcode.NotFound }),
		"hang": Handle(func(ctx context.Context, _ *path) (*path, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}),
	}
	done := make(chan error)
	go func() { done <- s.Serve(t.Context(), l) }()
	t.Cleanup(func() { check(t, <-done) })
	return l.Addr().String()
}

type peer struct {
	net.Conn
	t *testing.T
}

func dial(t *testing.T, addr string, sent ...[]byte) peer {
	conn, err := net.Dial("tcp", addr)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	p := peer{conn, t}
	p.send(sent...)
	return p
}

// send writes to the server after setting a fresh deadline, because many exchanges take long on a busy
// machine.
func (p peer) send(parts ...[]byte) {
	p.t.Helper()
	check(p.t, p.SetDeadline(time.Now().Add(30*time.Second)))
	_, err := p.Write(slices.Concat(parts...))
	check(p.t, err)
}

// receive returns the next reply's header, and fills in any body.
func (p peer) receive(body proto.Message) *hadooppb.ReplyHeader {
	p.t.Helper()
	var size uint32
	check(p.t, binary.Read(p, binary.BigEndian, &size))
	b, h := make([]byte, size), new(hadooppb.ReplyHeader)
	_, err := io.ReadFull(p, b)
	check(p.t, err)
	b, err = consume(b, h)
	if err == nil && h.GetOutcome() == hadooppb.Outcome_OUTCOME_SUCCESS {
		b, err = consume(b, body)
	}
	if err != nil || len(b) > 0 {
		p.t.Fatalf("a reply has %d bytes over: %v", len(b), err)
	}
	return h
}

func (p peer) works() {
	p.t.Helper()
	p.send(callFrame(99, "echo", "/a"))
	var reply hadooppb.PathRequest
	if h := p.receive(&reply); h.GetId() != 99 || reply.GetPath() != "ann/a" {
		p.t.Fatalf("the reply is %v, %v", h, &reply)
	}
}

func (p peer) isCutOff() {
	p.t.Helper()
	if _, err := io.Copy(io.Discard, p); errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatal("the connection is still open")
	}
}

func TestASlowCallHoldsUpNoOther(t *testing.T) {
	dial(t, serve(t, listen(t), 0), greeting, callFrame(1, "hang", ""), framed(header(pingID))).works()
}

func TestAClientWithAnotherServicesTokenSettlesForSimpleAuthentication(t *testing.T) {
	p := dial(t, serve(t, listen(t), 0), withSasl, sasl(hadooppb.Sasl_STEP_NEGOTIATE, ""))
	var offer hadooppb.Sasl
	if h := p.receive(&offer); int32(h.GetId()) != saslID || len(offer.Schemes) != 2 || offer.Schemes[1].GetMethod() != "SIMPLE" {
		t.Fatalf("the offer is %v, %v", h, &offer)
	}
	p.send(sasl(hadooppb.Sasl_STEP_INITIATE, "SIMPLE"), introduction("ann"))
	p.works()
}

func TestAFailedCallKeepsItsConnection(t *testing.T) {
	p := dial(t, serve(t, listen(t), 0), greeting)
	foreign, future := method("echo"), method("echo")
	foreign.Protocol, future.Version = new("other"), new(uint64(2))
	for _, c := range []struct {
		method *hadooppb.Method
		class  compat.Class
		cause  hadooppb.Cause
		words  string
	}{
		{method("fail"), compat.FileNotFound, hadooppb.Cause_CAUSE_APPLICATION, "File does not exist: /a"},
		{method("createSnapshot"), compat.NoSuchMethod, hadooppb.Cause_CAUSE_NO_SUCH_METHOD, "createSnapshot"},
		{foreign, compat.NoSuchProtocol, hadooppb.Cause_CAUSE_NO_SUCH_PROTOCOL, "other"},
		{future, compat.VersionMismatch, hadooppb.Cause_CAUSE_PROTOCOL_VERSION, "version 2"},
	} {
		p.send(framed(header(1), c.method, &hadooppb.PathRequest{Path: new("/a")}))
		h := p.receive(nil)
		if h.GetOutcome() != hadooppb.Outcome_OUTCOME_ERROR || h.GetException() != string(c.class) || h.GetCause() != c.cause || !strings.Contains(h.GetMessage(), c.words) {
			t.Errorf("%v: %v", c.method, h)
		}
		p.works()
	}
}

func TestBadInputCostsOneConnection(t *testing.T) {
	t.Parallel()
	addr := serve(t, listen(t), 0)
	bystander := dial(t, addr, greeting)
	simple := sasl(hadooppb.Sasl_STEP_INITIATE, "SIMPLE")
	for words, sent := range map[string][][]byte{
		"speaks something else":                    {[]byte("hello, world\n")},
		"IPC version 4":                            {[]byte("hrpc\x04\x00\x00")},
		"authentication protocol 81":               {[]byte("hrpc\x09\x00\x51")},
		`"KERBEROS" authentication is not offered`: {withSasl, sasl(hadooppb.Sasl_STEP_INITIATE, "KERBEROS")},
		"before it asked":                          {withSasl, sasl(hadooppb.Sasl_STEP_INITIATE, "TOKEN")},
		"SASL response is malformed":               {withSasl, sasl(hadooppb.Sasl_STEP_NEGOTIATE, ""), sasl(hadooppb.Sasl_STEP_INITIATE, "TOKEN")},
		"did not introduce":                        {plain, callFrame(1, "echo", "")},
		"introduce itself":                         {withSasl, simple, simple, simple},
		"at most 255 bytes":                        {plain, introduction(strings.Repeat("x", 256))},
		"4294967295 bytes long":                    {greeting, []byte("\xff\xff\xff\xff")},
		"a frame is malformed":                     {greeting, []byte("\x00\x00\x00\x03\x7f\x00\x00")},
		"-9 is not a call's ID":                    {greeting, framed(header(-9))},
		"a request is malformed":                   {greeting, framed(header(1), method("echo"), &hadooppb.Empty{})},
		"handshake again":                          {greeting, introduction("root")},
	} {
		p := dial(t, addr, sent...)
		h := p.receive(new(hadooppb.Sasl))
		if h.GetOutcome() == hadooppb.Outcome_OUTCOME_SUCCESS { // the offer of SASL schemes
			h = p.receive(nil)
		}
		if h.GetOutcome() != hadooppb.Outcome_OUTCOME_FATAL || !strings.Contains(h.GetMessage(), words) {
			t.Errorf("want %q, got %v", words, h)
		}
		defer p.isCutOff()
		bystander.works()
	}
}

func TestAStalledPeerIsCutOff(t *testing.T) {
	t.Parallel()
	addr := serve(t, listen(t), 200*time.Millisecond)
	whole := slices.Concat(greeting, callFrame(1, "echo", "/a"))
	for n := 1; n < len(whole); n++ {
		if n != len(greeting) { // a client that stops after its greeting is idle, not stalled
			defer dial(t, addr, whole[:n]).isCutOff()
		}
	}

	deaf, large := dial(t, addr, greeting), callFrame(1, "echo", strings.Repeat("x", maxFrame/2))
	var err error
	for err == nil {
		_, err = deaf.Write(large)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("a peer that takes no replies is still connected")
	}
}

func TestLargeFramesThatStallDelayNoSmallOne(t *testing.T) {
	addr := serve(t, listen(t), time.Hour)
	var hogs []peer
	for range 2 * frameBudget / maxFrame {
		hogs = append(hogs, dial(t, addr, greeting, binary.BigEndian.AppendUint32(nil, maxFrame)))
	}
	p := dial(t, addr, greeting)
	p.works()

	for _, hog := range hogs {
		check(t, hog.Close())
	}
	large := callFrame(1, "unknown", strings.Repeat("x", maxFrame-100))
	for range 2 * frameBudget / maxFrame { // none of the budget may have leaked
		p.send(large)
		if h := p.receive(nil); h.GetCause() != hadooppb.Cause_CAUSE_NO_SUCH_METHOD {
			t.Fatal(h)
		}
	}
}

// A farListener makes its peers seem to be on another machine.
type farListener struct{ net.Listener }

type farConn struct{ net.Conn }

func (l farListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return farConn{conn}, err
}

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 1} }

func TestAnotherMachineIsRefused(t *testing.T) {
	t.Parallel()
	p := dial(t, serve(t, farListener{listen(t)}, 0), greeting, callFrame(1, "echo", ""))
	if h := p.receive(nil); h.GetException() != string(compat.AccessControl) || !strings.Contains(h.GetMessage(), "closed to 192.0.2.1") {
		t.Error(h)
	}
	p.isCutOff()
}
