package namenode

import (
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/hadoop/ipc"
	"github.com/tusk/tusk/internal/hadoop/webhdfs"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/namenode/internal/clientprotocol"
	"github.com/tusk/tusk/namenode/internal/rpcserver"
	"github.com/tusk/tusk/namenode/internal/webhdfsops"
	"github.com/tusk/tusk/proto/fspb"
)

// serveHadoopAndHTTP serves Hadoop IPC on the listener calls, and WebHDFS, health checks and
// metrics on cfg.HTTP, until ctx ends.
func serveHadoopAndHTTP(
	ctx context.Context, cfg Config, svc *rpcserver.Service, seen *observer, calls net.Listener,
) error {
	secret, self := auth.Secret(cfg.Credential), cfg.Listener.Addr().String()
	others := slices.DeleteFunc(slices.Clone(cfg.Namenodes), func(addr string) bool { return addr == self })
	namenodes := append([]string{self}, others...)
	leaderConn, err := clientprotocol.NewLeaderConn(namenodes, secret, seen.intercept)
	if err != nil {
		return err
	}
	defer leaderConn.Close()
	svc.Mount(leaderConn)
	files, err := webhdfs.NewFiles(namenodes, cfg.Credential, "")
	if err != nil {
		return err
	}
	defer files.Close()

	gate := compat.Gate{
		Secret: secret, Networks: cfg.HadoopNetworks, Superuser: cfg.HadoopSuperuser, TokenNetworks: cfg.HadoopTokenNetworks,
		Namenode: fspb.NewNamespaceServiceClient(leaderConn), Users: fspb.NewUserServiceClient(leaderConn),
	}
	methods := clientprotocol.New(leaderConn, secret).Methods()
	server := &ipc.Server{Protocol: clientprotocol.Protocol, Methods: methods, Gate: gate, Log: cfg.Log}
	ops := webhdfsops.Ops(leaderConn, secret, files, cfg.WebHDFSGateway)
	handler := &webhdfs.Handler{Ops: ops, Gate: gate, Log: cfg.Log}
	site := httpserver.Site{
		Role: "namenode", Dirs: []string{cfg.Dir}, Calls: &seen.calls, Metrics: svc.Metrics,
		Health: svc.Health, Secret: secret, Hosts: cfg.HTTPHosts,
		Routes: handler.Routes(), Pages: redirectToConsole(leaderConn, secret),
	}

	servers, serving := errgroup.WithContext(ctx)
	servers.Go(func() error { return server.Serve(serving, calls) })
	servers.Go(func() error { return site.Serve(serving, cfg.HTTP) })
	// Ignore errors once ctx has ended. Its end closes the Hadoop IPC listener, which may fail
	// Serve a moment before the derived context, serving, is cancelled.
	if err := servers.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// redirectToConsole returns a handler that redirects the root page to the web console on the active
// jobtracker.
func redirectToConsole(namenodes grpc.ClientConnInterface, secret auth.Secret) http.HandlerFunc {
	const timeout = 5 * time.Second
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		found, err := fspb.NewJobStoreServiceClient(namenodes).FindJobtracker(ctx, &fspb.FindJobtrackerRequest{})
		if err != nil {
			text := "The console is on a jobtracker's HTTP address, and none can be found now: " + err.Error()
			http.Error(w, text, http.StatusServiceUnavailable)
			return
		}
		console := httpserver.URL(secret, found.GetJobtracker().GetHttpAddr(), "/cluster")
		http.Redirect(w, r, console, http.StatusTemporaryRedirect)
	}
}
