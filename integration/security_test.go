package integration

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tusk/tusk/integration/internal/rig"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/hdfs/datatransfer"
	"github.com/tusk/tusk/internal/hdfs/failover"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/proto/fspb"
	"github.com/tusk/tusk/proto/jobpb"
)

// TestSecurity runs a cluster that treats loopback as it would any other network. TestDeployment,
// behind the netns tag, uses real networks.
func TestSecurity(t *testing.T) {
	t.Parallel()
	c := newHome(t)
	c.Env = append(c.Env, "TUSK_TLS=always")
	c.ok(fmt.Sprint("tusk up --namenodes 3 --jobtrackers 2 --workers 2 --audit --port-base ", nextPortBase(t)))
	c.ok("tusk init " + c.Home)
	c.ok("tusk init other")
	c.Env = append(c.Env, "TUSK_NAMENODES="+strings.Join(c.namenodeAddrs(), ","))
	c.put("/bears", []byte(bears))
	for _, step := range []struct {
		name string
		run  func(*cluster)
	}{
		{"users have their own rights", usersHaveTheirOwnRights},
		{"a user is no node and no operator", aUserIsNoNodeAndNoOperator},
		{"a user can call only what is listed", aUserCanCallOnlyWhatIsListed},
		{"a lease is of no use to another user", aLeaseIsOfNoUseToAnotherUser},
		{"a request ID that is used again gains nothing", aRequestIDThatIsUsedAgainGainsNothing},
		{"a revoked user is refused", aRevokedUserIsRefused},
		{"a wrong secret is refused", aWrongSecretIsRefused},
		{"a foreign certificate is refused", aForeignCertificateIsRefused},
		{"an expired block token is refused", anExpiredBlockTokenIsRefused},
		{"a datanode of another cluster is refused", aDatanodeOfAnotherClusterIsRefused},
		{"plain text is refused", plainTextIsRefused},
		{"HTTP needs TLS and a token", httpNeedsTLSAndAToken},
		{"no secret is in a process's arguments or variables", noSecretIsShown},
		{"no secret is logged", noSecretIsLogged},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(&cluster{c.Rig, t}) })
	}
}

func TestTheClusterCredentialCanBeReplaced(t *testing.T) {
	t.Parallel()
	c := up(t, "--namenodes 3")
	c.put("/bears", []byte(bears))
	c.Env = append(c.Env, "TUSK_NAMENODES="+strings.Join(c.namenodeAddrs(), ","))
	ada := c.addUser("ada", "--jobs")
	c.ok("tusk down")
	check(t, os.Rename(filepath.Join(c.Home, "credential"), filepath.Join(c.Work, "old")))
	c.ok("tusk init " + c.Home)
	c.ok("tusk up")

	c.with("TUSK_CREDENTIAL_FILE=old").refused("hdfs ls /", "wrong secret")
	ada.refused("hdfs ls /", "wrong secret")
	c.ok("tusk user add ada new.credential --jobs --replace")
	ada = c.with("TUSK_CREDENTIAL_FILE=new.credential")
	c.ensureJobsRun("ada")
	ada.ok("mrjob jar wordcount /bears counts")
	ada.holds("counts/part-r-00000", []byte(bearCounts))
}

func (c *cluster) secret(path string) auth.Secret {
	c.t.Helper()
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.Work, path)
	}
	secret, err := auth.ReadSecret(path)
	check(c.t, err)
	return secret.WithPolicy(auth.Always)
}

func (c *cluster) clusterSecret() auth.Secret { return c.secret(filepath.Join(c.Home, "credential")) }

func (c *cluster) dial(secret auth.Secret) *failover.Conn {
	c.t.Helper()
	conn, err := failover.Dial(c.namenodeAddrs(), secret)
	check(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// addUser creates a user, and returns the cluster as that user sees it. The user's environment
// claims to be the superuser, which must have no effect.
func (c *cluster) addUser(name, flags string) *cluster {
	c.t.Helper()
	c.ok(fmt.Sprintf("tusk user add %s %[1]s.credential %s", name, flags))
	c.ok("hdfs mkdir -p /user/" + name)
	c.ok("hdfs chown " + name + " /user/" + name)
	return c.with("TUSK_CREDENTIAL_FILE=" + name + ".credential")
}

func wantError(t *testing.T, err error, kind errcode.Kind, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v (%s), want %s and %q", err, errcode.KindOf(err), kind, words)
	}
}

func usersHaveTheirOwnRights(c *cluster) {
	ada, bob := c.addUser("ada", "--jobs"), c.addUser("bob", "")
	ada.put("bears", []byte(bears))
	c.ensureJobsRun("ada")
	ada.ok("mrjob jar wordcount bears counts")
	ada.holds("counts/part-r-00000", []byte(bearCounts))
	if owner := c.ok("hdfs stat %u /user/ada/counts/part-r-00000").Stdout; owner != "ada\n" {
		c.t.Errorf("ada's output belongs to %q", owner)
	}
	bob.holds("/user/ada/bears", []byte(bears))
	ada.ok("hdfs chmod 600 bears")
	bob.refused("hdfs cat /user/ada/bears", "Permission denied", "bob")
	bob.refused("mrjob jar wordcount /bears counts", "bob", "right to run jobs")
	bob.refused("mrjob list", "right to run jobs")
	if list := strings.Join(strings.Fields(c.ok("tusk user list").Stdout), " "); !strings.Contains(list, "ada files, jobs 2") || !strings.Contains(list, "bob files 2") {
		c.t.Errorf("tusk user list: %s", list)
	}
	bob.awaitDoctor(7)
}

func aUserIsNoNodeAndNoOperator(c *cluster) {
	eve := c.addUser("eve", "")
	eve.refused("tusk user add mallory mallory.credential", "needs the cluster credential")
	eve.refused("tusk worker", "the user eve", "needs the cluster's")

	secret := c.secret("eve.credential")
	conn, ctx := c.dial(secret), rpc.WithUser(c.t.Context(), rig.Superuser)
	_, err := fspb.NewNamespaceServiceClient(conn).Delete(ctx, &fspb.DeleteRequest{Path: "/bears"})
	wantError(c.t, err, errcode.Permission, "user=eve")
}

func aRevokedUserIsRefused(c *cluster) {
	joe := c.addUser("joe", "--jobs")
	c.refused("tusk user add joe second.credential", "already", "--replace")
	c.refused("tusk user add joe joe.credential --replace", "exists", "name a new file")
	c.refused("tusk user revok joe", "unknown command")
	joe.ok("mrjob list")

	// The jobtracker must refuse by itself, for a caller who knows where it is.
	jobtracker, err := rpc.Dial(c.leader("jobtracker").Addr, c.secret("joe.credential"))
	check(c.t, err)
	defer jobtracker.Close()
	c.ok("tusk user add joe second.credential --replace")
	joe.refused("hdfs ls /", "credential of joe has been revoked")
	_, err = jobpb.NewJobServiceClient(jobtracker).ListJobs(c.t.Context(), &jobpb.ListJobsRequest{})
	wantError(c.t, err, errcode.Unauthenticated, "revoked")

	again := c.with("TUSK_CREDENTIAL_FILE=second.credential")
	again.ok("hdfs ls /")
	c.ok("tusk user revoke joe")
	again.refused("hdfs cat /bears", "credential of joe has been revoked")
	c.refused("tusk user revoke joe", "joe has no credential")
}

func aWrongSecretIsRefused(c *cluster) {
	outsider := c.with("TUSK_CREDENTIAL_FILE=other/credential")
	outsider.refused("hdfs ls /", "wrong secret")
	for _, command := range []string{"worker", "master"} {
		result := outsider.run(fmt.Sprintf("tusk %s --dir %[1]s --port-base %d", command, nextPortBase(c.t)))
		if result.Status == 0 || !strings.Contains(result.Stderr, "wrong secret") {
			c.t.Errorf("a %s with another secret ended with %d:\n%s", command, result.Status, result.Stderr)
		}
	}
	// This credential trusts the cluster's certificate, so the handshake gets as far as presenting
	// the forged one.
	genuine := string(c.clusterSecret().Issue(auth.User{Name: "ada", Serial: "1"}))
	c.writeLocal("forged", []byte(strings.Replace(genuine, ".YWRh.", ".aGRmcw.", 1))) // ada becomes hdfs
	c.with("TUSK_CREDENTIAL_FILE=forged").refused("hdfs ls /", "wrong secret")
}

func aForeignCertificateIsRefused(c *cluster) {
	impostor := httptest.NewUnstartedServer(nil)
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0)
	impostor.StartTLS()
	defer impostor.Close()
	addr := impostor.Listener.Addr().String()
	c.with("TUSK_NAMENODES="+addr).refused("hdfs ls /", addr, "foreign certificate")
	c.with("TUSK_NAMENODES=" + addr + "," + c.namenodeAddrs()[0]).ok("hdfs ls /")
}

// locate returns the first block of /bears.
func (c *cluster) locate() *fspb.LocatedBlock {
	c.t.Helper()
	file, err := fspb.NewNamespaceServiceClient(c.dial(c.clusterSecret())).Locate(c.t.Context(), &fspb.LocateRequest{Path: "/bears"})
	check(c.t, err)
	return file.Blocks[0]
}

func anExpiredBlockTokenIsRefused(c *cluster) {
	secret, b := c.clusterSecret(), c.locate()
	read := func() error {
		_, err := (&datatransfer.Client{Secret: secret}).Checksum(c.t.Context(), b.Nodes[0], b, true)
		return err
	}
	check(c.t, read())
	b.Token = secret.IssueToken(b.ClusterId, &fspb.BlockClaims{
		Block: b.Block.Id, Operation: fspb.BlockOperation_BLOCK_OPERATION_READ, ExpiresMs: time.Now().Add(-time.Second).UnixMilli(),
	})
	wantError(c.t, read(), errcode.Unauthenticated, "expired")
	b.Token = nil
	wantError(c.t, read(), errcode.Unauthenticated, "no block token")
}

func aDatanodeOfAnotherClusterIsRefused(c *cluster) {
	// A datanode of another cluster is refused even if it has the same secret.
	other := newHome(c.t)
	check(c.t, os.MkdirAll(other.Home, 0o700))
	check(c.t, os.Link(filepath.Join(c.Home, "credential"), filepath.Join(other.Home, "credential")))
	other.ok(fmt.Sprint("tusk up --port-base ", nextPortBase(c.t)))
	other.put("/theirs", []byte("theirs"))
	datanode := other.nodes("datanode")[0]
	other.ok("tusk down")
	result := c.run(fmt.Sprintf("tusk datanode --dir %s --port-base %d", datanode.Dir, nextPortBase(c.t)))
	if result.Status == 0 || !strings.Contains(result.Stderr, "its directory belongs to cluster") {
		c.t.Errorf("it ended with %d:\n%s", result.Status, result.Stderr)
	}
	if replicas, err := datanode.Replicas(); len(replicas) != 1 {
		c.t.Errorf("it now has the replicas %q (%v)", replicas, err)
	}
}

func plainTextIsRefused(c *cluster) {
	for _, n := range c.nodes("") {
		for _, greeting := range []string{"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "R\x01" + strings.Repeat("n", 16), "S\x02\x00"} {
			conn, err := net.Dial("tcp", n.Addr)
			check(c.t, err)
			_, _ = io.WriteString(conn, greeting)
			if answered, _ := conn.Read(make([]byte, 1)); answered > 0 {
				c.t.Errorf("%s %s answers %q", n.Role, n.Name, greeting)
			}
			_ = conn.Close()
		}
	}
	c.with("TUSK_TLS=remote").refused("hdfs ls /", "plain text", "TUSK_TLS=always")
	b := c.locate()
	_, err := new(datatransfer.Client).Checksum(c.t.Context(), b.Nodes[0], b, true)
	wantError(c.t, err, errcode.Permission, "--hadoop-networks")
	webHDFS{c.t, c.follower().HTTP, "ada"}.want("GET /bears op=OPEN", "", http.StatusForbidden, "--hadoop-networks")
}

func httpNeedsTLSAndAToken(c *cluster) {
	authority, err := os.ReadFile(filepath.Join(c.Home, "ca.crt"))
	check(c.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	browser := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	token := string(c.secret(filepath.Join(c.Home, "metrics-token")).WithPolicy(auth.Remote))
	credential := string(c.clusterSecret().WithPolicy(auth.Remote))
	for _, n := range c.nodes("") {
		for _, try := range []struct {
			scheme, path, bearer string
			status               int
			role                 string
		}{
			{"http", "/healthz", "", http.StatusOK, ""},
			{"http", "/metrics", "", http.StatusTemporaryRedirect, ""},
			{"http", "/metrics", token, http.StatusForbidden, ""},
			{"https", "/metrics", "", http.StatusUnauthorized, ""},
			{"https", "/about", "", http.StatusUnauthorized, ""},
			{"https", "/metrics", token, http.StatusOK, ""},
			{"https", "/debug/pprof/", token, http.StatusUnauthorized, ""},
			{"https", "/debug/pprof/", credential, http.StatusOK, ""},
			{"https", "/cluster", token, http.StatusUnauthorized, "jobtracker"},
			{"https", "/cluster", credential, http.StatusOK, "jobtracker"},
		} {
			// A standby redirects authenticated callers to the active jobtracker.
			standby := n.Role == "jobtracker" && !n.Leader
			if cmp.Or(try.role, n.Role) != n.Role || standby && try.path == "/cluster" && try.status == http.StatusOK {
				continue
			}
			req, err := http.NewRequestWithContext(c.t.Context(), http.MethodGet, try.scheme+strings.TrimPrefix(n.HTTP, "http")+try.path, nil)
			check(c.t, err)
			if try.bearer != "" {
				req.Header.Set("Authorization", "Bearer "+try.bearer)
			}
			resp, err := browser.RoundTrip(req)
			check(c.t, err)
			if _ = resp.Body.Close(); resp.StatusCode != try.status {
				c.t.Errorf("%s %s, with %d bytes of token: %s, want %d", n.Role, req.URL, len(try.bearer), resp.Status, try.status)
			}
		}
	}
	if link := c.ok("tusk ui").Stdout; !strings.HasPrefix(link, "https://") {
		c.t.Errorf("the link to sign in is %s", link)
	}
}

func noSecretIsShown(c *cluster) {
	c.writeLocal("spy", []byte("#!/bin/sh\ncat >/dev/null; env\n"))
	check(c.t, os.Chmod(filepath.Join(c.Work, "spy"), 0o755))
	c.ok("mrjob streaming -input /bears -output /spied -file spy -mapper ./spy -numReduceTasks 0")
	seen := c.ok("hdfs cat /spied/part-*").Stdout
	if !strings.Contains(seen, "mapreduce_task_id=") {
		c.t.Errorf("the task saw no environment:\n%s", seen)
	}
	if runtime.GOOS == "linux" {
		for _, n := range c.nodes("") {
			for _, file := range []string{"cmdline", "environ"} {
				text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.PID, file))
				check(c.t, err)
				seen += string(text)
			}
		}
	}
	if strings.Contains(seen, string(c.clusterSecret().WithPolicy(auth.Remote))) {
		c.t.Error("a daemon or a task shows the credential")
	}
}

func noSecretIsLogged(c *cluster) {
	secrets, _ := filepath.Glob(filepath.Join(c.Work, "*.credential"))
	logs, _ := filepath.Glob(filepath.Join(c.Home, "logs", "*"))
	var all []byte
	for _, path := range logs {
		text, err := os.ReadFile(path)
		check(c.t, err)
		all = append(all, text...)
	}
	for _, path := range append(secrets, "other/credential", filepath.Join(c.Home, "credential")) {
		if strings.Contains(string(all), string(c.secret(path).WithPolicy(auth.Remote))) {
			c.t.Errorf("a log holds the secret in %s", path)
		}
	}
	if !strings.Contains(string(all), `"op":"RevokeUser"`) || !strings.Contains(string(all), `"result":"UNAUTHENTICATED"`) {
		c.t.Error("the audit log lacks the revocation, or the refusals")
	}
}
