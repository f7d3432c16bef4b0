package loopback

import (
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/internal/base/proc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// listen returns a listener on listenHost, and its address on dialHost.
func listen(t testing.TB, listenHost, dialHost string) (net.Listener, string) {
	l, err := net.Listen("tcp", net.JoinHostPort(listenHost, "0"))
	if err != nil && listenHost == "::1" {
		t.Skip("this machine has no IPv6 loopback address")
	}
	t.Cleanup(func() { l.Close() })
	_, port, _ := net.SplitHostPort(must(l, err).Addr().String())
	return l, net.JoinHostPort(dialHost, port)
}

func connect(t testing.TB, listenHost, dialHost string) (client *net.TCPConn, server net.Conn) {
	l, addr := listen(t, listenHost, dialHost)
	client = must(net.Dial("tcp", addr)).(*net.TCPConn)
	server = must(l.Accept())
	t.Cleanup(func() { client.Close(); server.Close() })
	return client, server
}

func TestOwnAccountIsTrusted(t *testing.T) {
	want := Account{Trusted: true}
	if self, err := user.Current(); err == nil {
		want.Name = self.Username
	}
	for _, host := range []string{"127.0.0.1", "127.0.0.2", "::1"} {
		t.Run(host, func(t *testing.T) {
			client, server := connect(t, host, host)
			if err := client.CloseWrite(); err != nil {
				t.Fatal(err)
			}
			if got, err := Identify(server); got != want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		})
	}
}

// Java's clients dial IPv4 addresses from IPv6 sockets.
func TestAnIPv4MappedCallerIsIdentified(t *testing.T) {
	l, _ := listen(t, "127.0.0.1", "127.0.0.1")
	fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Skip("this machine has no IPv6")
	}
	defer unix.Close(fd)
	to := l.Addr().(*net.TCPAddr)
	if err := unix.Connect(fd, &unix.SockaddrInet6{Port: to.Port, Addr: [16]byte(to.IP.To16())}); err != nil {
		t.Fatal(err)
	}
	server := must(l.Accept())
	defer server.Close()
	if got, err := Identify(server); !got.Trusted {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAClosedSocketIsNobodys(t *testing.T) {
	for name, linger := range map[string]int{"closed": -1, "reset": 0} {
		client, server := connect(t, "127.0.0.1", "127.0.0.1")
		_ = client.SetLinger(linger)
		client.Close()
		_, _ = io.Copy(io.Discard, server)
		if got, err := Identify(server); err == nil {
			t.Errorf("a %s socket was taken for %+v", name, got)
		}
	}
}

func TestASocketThatReusesTheCallersPortIsNotTheCaller(t *testing.T) {
	l, addr := listen(t, "127.0.0.1", "127.0.0.1")
	first := must(net.Dial("tcp", addr)).(*net.TCPConn)
	server := must(l.Accept())
	defer server.Close()
	_ = first.SetLinger(0)
	first.Close()
	_, _ = io.Copy(io.Discard, server)
	for name, reuse := range map[string]func() (io.Closer, error){
		"listener":   func() (io.Closer, error) { return net.Listen("tcp", first.LocalAddr().String()) },
		"connection": func() (io.Closer, error) { return (&net.Dialer{LocalAddr: first.LocalAddr()}).Dial("tcp", addr) },
	} {
		second, err := reuse()
		if err != nil {
			t.Skipf("another process took the port: %v", err)
		}
		if got, err := Identify(server); err == nil {
			t.Errorf("a later %s was taken for the caller, %+v", name, got)
		}
		if conn, ok := second.(*net.TCPConn); ok {
			_ = conn.SetLinger(0)
		}
		second.Close()
	}
}

const dialVariable, confineVariable = "LOOPBACK_TEST_DIAL", "LOOPBACK_TEST_CONFINE"

func TestMain(m *testing.M) {
	if addr := os.Getenv(dialVariable); addr != "" {
		if os.Getenv(confineVariable) == "yes" {
			must(0, proc.MarkConfined())
		}
		_, _ = io.Copy(io.Discard, must(net.Dial("tcp", addr)))
		return
	}
	m.Run()
}

func TestAConfinedTaskDoesNotPassAsItsWorker(t *testing.T) {
	for confine, want := range map[string]bool{"yes": false, "no": true} {
		l, addr := listen(t, "127.0.0.1", "127.0.0.1")
		child := exec.Command(must(os.Executable()))
		child.Env = append(os.Environ(), dialVariable+"="+addr, confineVariable+"="+confine)
		must(0, child.Start())
		server := must(l.Accept())
		local, remote, _ := endpoints(server)
		peer := must(findSocket(remote, local))
		if got := isHeldByUnconfinedProcess(peer.uid, peer.inode); got != want {
			t.Errorf("confined: %s; the socket counts as an unconfined process's: %t", confine, got)
		}
		if got, err := Identify(server); thisProcess().classify(peer.uid) == ownUser && (err == nil) != want {
			t.Errorf("confined: %s; got %+v, %v", confine, got, err)
		}
		server.Close()
		must(0, child.Wait())
	}
}

func TestUserIDsAreClassified(t *testing.T) {
	const nobody = 65534
	for _, c := range []struct {
		self, caller uint32
		mapped       uint64
		want         userClass
	}{
		{1000, 0, allUserIDs, rootUser},
		{0, 0, allUserIDs, rootUser},
		{1000, 1000, allUserIDs, ownUser},
		{1000, 1001, allUserIDs, otherUser},
		{1000, nobody, allUserIDs, otherUser},
		{1000, nobody, 65536, unmappedUser},
		{nobody, nobody, 65536, unmappedUser},
		{0, 0, 1, ownUser},
	} {
		if got := (userNamespace{c.self, c.mapped, nobody}).classify(c.caller); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestOwnServerIsTrustedBeforeAndAfterItAccepts(t *testing.T) {
	l, addr := listen(t, "127.0.0.1", "127.0.0.1")
	client := must(net.Dial("tcp", addr))
	defer client.Close()
	if !IsServerTrusted(client) {
		t.Error("the server is not trusted before it accepts")
	}
	server := must(l.Accept())
	if l.Close(); !IsServerTrusted(client) {
		t.Error("the server is not trusted after it accepts")
	}
	server.Close()
	if _, _ = io.Copy(io.Discard, client); IsServerTrusted(client) {
		t.Error("a closed socket is trusted")
	}
}

func BenchmarkIdentify(b *testing.B) {
	_, server := connect(b, "127.0.0.1", "127.0.0.1")
	for b.Loop() {
		must(Identify(server))
	}
}

func BenchmarkIsServerTrusted(b *testing.B) {
	client, _ := connect(b, "127.0.0.1", "127.0.0.1")
	for b.Loop() {
		if !IsServerTrusted(client) {
			b.Fatal("the server is not trusted")
		}
	}
}
