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

// serveDoors serves Hadoop IPC on calls, and the HTTP address, until ctx ends.
func serveDoors(ctx context.Context, cfg Config, svc *rpcserver.Service, seen *observer, calls net.Listener) error {
	secret, self := auth.Secret(cfg.Credential), cfg.Listener.Addr().String()
	namenodes := append([]string{self}, slices.DeleteFunc(slices.Clone(cfg.Namenodes), func(addr string) bool { return addr == self })...)
	route, err := clientprotocol.NewRoute(namenodes, secret, seen.intercept)
	if err != nil {
		return err
	}
	defer route.Close()
	svc.Mount(route)
	files, err := webhdfs.NewFiles(namenodes, cfg.Credential, "")
	if err != nil {
		return err
	}
	defer files.Close()

	gate := compat.Gate{Policy: secret.Policy(), Networks: cfg.HadoopNetworks, Superuser: cfg.HadoopSuperuser, Namenode: fspb.NewNamespaceServiceClient(route)}
	server := &ipc.Server{Protocol: clientprotocol.Protocol, Methods: clientprotocol.New(route).Methods(), Gate: gate, Log: cfg.Log}
	handler := &webhdfs.Handler{Ops: webhdfsops.Ops(route, files, cfg.WebHDFSGateway), Gate: gate, Log: cfg.Log}
	site := httpserver.Site{
		Role: "namenode", Dirs: []string{cfg.Dir}, Calls: &seen.calls, Metrics: svc.Metrics,
		Health: svc.Health, Secret: secret, Hosts: cfg.HTTPHosts, Routes: handler.Routes(), Pages: toConsole(route, secret),
	}

	doors, serving := errgroup.WithContext(ctx)
	doors.Go(func() error { return server.Serve(serving, calls) })
	doors.Go(func() error { return site.Serve(serving, cfg.HTTP) })
	// The end of ctx closes calls, and may do so a moment before it ends serving.
	if err := doors.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// toConsole leads from the root page to the console, on the active jobtracker.
func toConsole(namenodes grpc.ClientConnInterface, secret auth.Secret) http.HandlerFunc {
	const patience = 5 * time.Second
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		found, err := fspb.NewJobStoreServiceClient(namenodes).FindJobtracker(ctx, &fspb.FindJobtrackerRequest{})
		if err != nil {
			http.Error(w, "The console is on a jobtracker's HTTP address, and none can be found now: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		http.Redirect(w, r, httpserver.URL(secret, found.GetJobtracker().GetHttpAddr(), "/cluster"), http.StatusTemporaryRedirect)
	}
}
