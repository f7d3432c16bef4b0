// Package console is the cluster's web console. Each page is one view: a plain
// value that a template renders as HTML, or that is sent as it is, as JSON.
//
// What always holds:
//
//   - a page's size does not grow with a job's tasks, a directory's entries or a
//     file's length;
//   - what users wrote reaches a browser as escaped text or as an attachment, and
//     the security policy lets no page run or load anything but the console's own;
//   - a view holds no log and no configuration unless its visitor is signed in;
//   - a page waits only briefly for any other daemon.
//
// Package web, which serves the console, refuses a foreign Host or Origin.
package console

import (
	"context"
	"net/http"
	"path"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/rpc"
	"github.com/tusk/tusk/jobtracker/internal/jobmanager"
	"github.com/tusk/tusk/proto/fspb"
)

const (
	// pagePatience bounds a whole page, and askPatience a question that the page
	// can do without.
	pagePatience = 15 * time.Second
	askPatience  = 3 * time.Second

	// Pages past maxPages wait to be built. Downloads past maxDownloads, which last
	// as long as their readers like, are refused.
	maxPages     = 32
	maxDownloads = 64

	securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

var errSlow = errcode.Unavailable.Errorf("the cluster did not answer in time; the Cluster page tells which nodes are down")

// Config says where a Console finds its facts.
type Config struct {
	// Addr is the host:port on which the console is served.
	Addr   string
	Secret auth.Secret
	// Term returns the term under way, or why there is none.
	Term  func() (*jobmanager.Term, error)
	Files *client.Client
	// Leader reaches the leading namenode, and Pool any of Namenodes.
	Leader    grpc.ClientConnInterface
	Pool      *rpc.Pool
	Namenodes []string
}

// A Console is an http.Handler. It is safe for concurrent use.
type Console struct {
	cfg     Config
	routes  *http.ServeMux
	tickets tickets

	pages, downloads *semaphore.Weighted
}

// New returns a Console.
func New(cfg Config) *Console {
	c := &Console{cfg: cfg, routes: http.NewServeMux(), pages: semaphore.NewWeighted(maxPages), downloads: semaphore.NewWeighted(maxDownloads)}
	c.routes.Handle("GET /static/{file}", http.FileServerFS(assets))
	c.routes.HandleFunc("GET /signin", c.signIn)
	c.routes.HandleFunc("POST /signout", c.signOut)
	c.routes.Handle("GET /{$}", http.RedirectHandler("/cluster", http.StatusFound))
	for pattern, serve := range map[string]handler{
		"GET /cluster":          c.page(c.cluster),
		"GET /jobhistory":       c.page(c.history),
		"GET /jobs/{job}":       c.page(c.job),
		"POST /jobs/{job}/kill": c.kill,
		"GET /logs/{attempt}":   c.downloadable(c.log, c.downloadLog),
		"GET /files":            c.downloadable(c.browse, c.downloadFile),
		"GET /files/{path...}":  c.downloadable(c.browse, c.downloadFile),
		"/":                     c.page(noSuchPage),
	} {
		c.routes.Handle(pattern, c.guard(serve))
	}
	return c
}

// JobURL returns the address of a job's page.
func (c *Console) JobURL(id jobid.Job) string {
	return httpserver.URL(c.cfg.Secret, c.cfg.Addr, jobPath(string(id)))
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", securityPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	// The mux would redirect an unclean path, and escape it twice on the way.
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = path.Clean("/"+r.URL.Path), ""
	c.routes.ServeHTTP(w, r)
}

// A request is an HTTP request whose sender is known.
type request struct {
	*http.Request
	visitor
}

// A handler returns an error only if it has written nothing.
type handler func(http.ResponseWriter, request) error

// A builder makes the view that a request asks for.
type builder func(context.Context, request) (view, error)

// guard lets in those who may see the console, and leads them to the active one.
func (c *Console) guard(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, raw *http.Request) {
		r := request{raw, c.identify(raw)}
		var err error
		if !r.SignedIn && !httpserver.IsTrustedLocal(c.cfg.Secret, raw) {
			err = signInTo("see this cluster from another machine")
		} else if active := c.activeElsewhere(r.Context()); active != "" {
			http.Redirect(w, raw, httpserver.URL(c.cfg.Secret, active, r.URL.RequestURI()), http.StatusTemporaryRedirect)
		} else {
			err = serve(w, r)
		}
		if err != nil {
			complain(w, r, err)
		}
	}
}

// activeElsewhere returns the HTTP address of the active jobtracker, if that is
// another. While none is, this one shows what it can.
func (c *Console) activeElsewhere(ctx context.Context) string {
	if _, err := c.cfg.Term(); err == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, askPatience)
	defer cancel()
	found, _ := fspb.NewJobStoreServiceClient(c.cfg.Leader).FindJobtracker(ctx, &fspb.FindJobtrackerRequest{})
	if addr := found.GetJobtracker().GetHttpAddr(); addr != c.cfg.Addr {
		return addr
	}
	return ""
}

func (c *Console) page(build builder) handler {
	return func(w http.ResponseWriter, r request) error {
		ctx, cancel := context.WithTimeoutCause(r.Context(), pagePatience, errSlow)
		defer cancel()
		v, err := c.inTurn(ctx, r, build)
		if err != nil {
			return err
		}
		return render(w, r, http.StatusOK, v)
	}
}

func (c *Console) inTurn(ctx context.Context, r request, build builder) (view, error) {
	if c.pages.Acquire(ctx, 1) != nil {
		return nil, errcode.Unavailable.Errorf("the console is at its limit of %d pages at once; try again later", maxPages)
	}
	defer c.pages.Release(1)
	return build(ctx, r)
}

// downloadable is a page whose subject can also be had whole.
func (c *Console) downloadable(build builder, download handler) handler {
	return func(w http.ResponseWriter, r request) error {
		if !r.URL.Query().Has("download") {
			return c.page(build)(w, r)
		}
		if !c.downloads.TryAcquire(1) {
			return errcode.Unavailable.Errorf(`the console is at its limit of %d downloads; try again later, or use "hdfs get"`, maxDownloads)
		}
		defer c.downloads.Release(1)
		return download(w, r)
	}
}

func noSuchPage(_ context.Context, r request) (view, error) {
	return nil, errcode.NotFound.Errorf("the console has no page for %.20s %.200s", r.Method, r.URL.Path)
}
