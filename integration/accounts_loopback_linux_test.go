//go:build accounts

package integration

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
)

// TestAccountsAreIdentifiedByADaemonThatIsNotRoot covers what differs when the cluster's account is an ordinary one,
// whose user ID its confined tasks have too.
func TestAccountsAreIdentifiedByADaemonThatIsNotRoot(t *testing.T) {
	owner, other := uidOf(t, "daemon"), uidOf(t, "bin")
	c := upAs(t, owner)
	c.put("/secret", []byte("the content"))
	c.ok("hdfs chmod 600 /secret")
	base := c.leader("namenode").HTTP
	for name, try := range map[string]struct {
		uid           int
		prelude       string
		read, metrics string
	}{
		"root":                   {0, "", "the content", "tusk_ready"},
		"the cluster's account":  {owner, "", "the content", "tusk_ready"},
		"a confined task":        {owner, "ulimit -x 0;", "is a confined task", "metrics token"}, // as proc.MarkConfined does
		"another account":        {other, "", "user=bin", "metrics token"},
		"a user ID with no name": {namelessUID, "", "has no login name", "metrics token"},
	} {
		for path, want := range map[string]string{
			"/webhdfs/v1/secret?op=OPEN&user.name=" + rig.Superuser: try.read,
			"/webhdfs/v1/secret?op=OPEN&doas=" + rig.Superuser:      try.read,
			"/metrics": try.metrics,
		} {
			curl := exec.Command("bash", "-c", try.prelude+`exec curl -q -sSL --noproxy '*' "$0"`, base+path)
			curl.Dir = "/"
			if got := runAs(t, try.uid, curl); !strings.Contains(got, want) {
				t.Errorf("%s asks for %s, and gets %.300q; want %q", name, path, got, want)
			}
		}
	}
}

// listenAs listens under a user ID, as another account may on the port of a daemon that is down. It sends on
// heard the first bytes of one connection.
func listenAs(t *testing.T, uid int) (addr string, heard <-chan []byte) {
	listening, received := make(chan net.Listener), make(chan []byte, 1)
	go func() {
		defer close(received)
		// A socket belongs to the file system user ID of the thread that makes it. This thread ends with the goroutine.
		runtime.LockOSThread()
		_ = unix.Setfsuid(uid)
		l, _ := net.Listen("tcp", "127.0.0.1:0")
		listening <- l
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			first := make([]byte, 64)
			n, _ := conn.Read(first)
			received <- first[:n]
		}
	}()
	l := <-listening
	t.Cleanup(func() { _ = l.Close() })
	return l.Addr().String(), received
}

func TestAccountsCannotCollectACredentialFromADaemonsPort(t *testing.T) {
	secret, other := auth.NewSecret(), uidOf(t, "nobody")
	for name, call := range map[string]func(context.Context, string){
		"gRPC": func(ctx context.Context, addr string) {
			if conn, err := rpc.Dial(addr, secret); err == nil {
				defer conn.Close()
				_, _ = fspb.NewClusterServiceClient(conn).Status(ctx, &fspb.StatusRequest{})
			}
		},
		"HTTP": func(ctx context.Context, addr string) { _, _ = httpserver.FetchAbout(ctx, secret, addr) },
	} {
		for uid, wantTLS := range map[int]bool{0: false, other: true} {
			t.Run(fmt.Sprint(name, " to user ID ", uid), func(t *testing.T) {
				addr, heard := listenAs(t, uid)
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				call(ctx, addr)
				const tlsHandshake = "\x16\x03"
				if first := <-heard; len(first) == 0 || bytes.HasPrefix(first, []byte(tlsHandshake)) != wantTLS {
					t.Errorf("the server hears %q", first)
				}
			})
		}
	}
}
