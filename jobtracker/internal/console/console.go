// Package console is the cluster's web console. Each page is built as a view: a plain struct that is either
// rendered as HTML by a template, or sent as JSON.
//
// These invariants hold for every page:
//
//   - its size does not grow with a job's tasks, a directory's entries or a file's length;
//   - text that users wrote reaches a browser only escaped or as an attachment, and the content security policy
//     allows only the console's own scripts and resources;
//   - it shows no task log and no job configuration unless the visitor is the job's submitter or a superuser;
//   - it waits only briefly for any other daemon.
//
// Package httpserver, which serves the console, rejects requests with a foreign Host or Origin.
package console

import (
	"context"
	"net/http"
	"path"
	"sync"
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
	// pageTimeout bounds the building of a whole page. queryTimeout bounds one call to another daemon, whose answer
	// the page can do without.
	pageTimeout  = 15 * time.Second
	queryTimeout = 3 * time.Second

	// At most maxPages pages are built at once, and further requests wait. At most maxDownloads downloads run at
	// once, and further requests are rejected, because a download lasts as long as its client likes.
	maxPages     = 32
	maxDownloads = 64

	securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

var errSlow = errcode.Unavailable.Errorf(
	"the cluster did not answer in time; the Cluster page tells which nodes are down")

// Config says where a Console gets its data.
type Config struct {
	// Addr is the host:port on which the console is served.
	Addr   string
	Secret auth.Secret
	// Manager returns the running job manager, or an error if this jobtracker is not the active one.
	Manager func() (*jobmanager.Manager, error)
	Files   *client.Client
	// Leader is a connection to the leading namenode. Pool connects to any of the addresses in
	// Namenodes.
	Leader    grpc.ClientConnInterface
	Pool      *rpc.Pool
	Namenodes []string
}

// A Console is an http.Handler. It is safe for concurrent use.
type Console struct {
	cfg      Config
	routes   *http.ServeMux
	tickets  tickets
	sessions *sessions

	pages, downloads *semaphore.Weighted
}

// New returns a Console.
func New(cfg Config) *Console {
	c := &Console{
		cfg:       cfg,
		routes:    http.NewServeMux(),
		sessions:  newSessions(cfg.Leader),
		pages:     semaphore.NewWeighted(maxPages),
		downloads: semaphore.NewWeighted(maxDownloads),
	}
	c.routes.Handle("GET /static/{file}", http.FileServerFS(assets))
	c.routes.HandleFunc("GET /signin", c.forAnyone(c.signIn))
	c.routes.HandleFunc("POST /signout", c.forAnyone(c.signOut))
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
	// Clean the path here. ServeMux would answer an unclean path with a redirect, in which the path is escaped
	// twice.
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = path.Clean("/"+r.URL.Path), ""
	c.routes.ServeHTTP(w, r)
}

// A request is an HTTP request together with the visitor who sent it.
type request struct {
	*http.Request
	visitor
}

// A handler serves a request. It may return an error only if it has written nothing, since an error page follows.
type handler func(http.ResponseWriter, request) error

// A builder gathers the data of the page that a request asks for.
type builder func(context.Context, request) (view, error)

// guard wraps a handler with the access check, which requires a visitor to sign in unless the kernel identifies
// the visitor's account. On a standby jobtracker it redirects to the active jobtracker's console.
func (c *Console) guard(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, raw *http.Request) {
		v, err := c.identify(raw)
		r := request{raw, v}
		if err != nil {
			renderError(w, r, err)
		} else if active := c.activeElsewhere(r.Context()); active != "" {
			http.Redirect(w, raw, httpserver.URL(c.cfg.Secret, active, r.URL.RequestURI()), http.StatusTemporaryRedirect)
		} else if err := serve(w, r); err != nil {
			renderError(w, r, err)
		}
	}
}

// activeElsewhere returns the HTTP address of the active jobtracker, or "" if this jobtracker is active or none is.
// With no active jobtracker, a standby's console shows what it can.
func (c *Console) activeElsewhere(ctx context.Context) string {
	if _, err := c.cfg.Manager(); err == nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	found, _ := fspb.NewJobStoreServiceClient(c.cfg.Leader).FindJobtracker(ctx, &fspb.FindJobtrackerRequest{})
	if addr := found.GetJobtracker().GetHttpAddr(); addr != c.cfg.Addr {
		return addr
	}
	return ""
}

func (c *Console) page(build builder) handler {
	return func(w http.ResponseWriter, r request) error {
		ctx, cancel := context.WithTimeoutCause(r.Context(), pageTimeout, errSlow)
		defer cancel()
		v, err := c.buildWithinLimit(ctx, r, build)
		if err != nil {
			return err
		}
		return render(w, r, http.StatusOK, v)
	}
}

func (c *Console) buildWithinLimit(ctx context.Context, r request, build builder) (view, error) {
	if c.pages.Acquire(ctx, 1) != nil {
		return nil, errcode.Unavailable.Errorf("the console is at its limit of %d pages at once; try again later", maxPages)
	}
	defer c.pages.Release(1)
	return build(ctx, r)
}

// downloadable returns a handler that serves a page, or with ?download the whole file or log that the page is
// about.
func (c *Console) downloadable(build builder, download handler) handler {
	return func(w http.ResponseWriter, r request) error {
		if !r.URL.Query().Has("download") {
			return c.page(build)(w, r)
		}
		if !c.downloads.TryAcquire(1) {
			const format = `the console is at its limit of %d downloads; try again later, or use "hdfs get"`
			return errcode.Unavailable.Errorf(format, maxDownloads)
		}
		defer c.downloads.Release(1)
		return c.whileSignedIn(w, r, download)
	}
}

// whileSignedIn runs serve, and cancels its request if the visitor's session ends meanwhile.
func (c *Console) whileSignedIn(w http.ResponseWriter, r request, serve handler) error {
	if r.Session == nil {
		return serve(w, r)
	}
	ctx, cancel := context.WithCancel(r.Context())
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		c.sessions.awaitEnd(ctx, *r.Session)
	})
	return serve(w, request{r.WithContext(ctx), r.visitor})
}

func noSuchPage(_ context.Context, r request) (view, error) {
	return nil, errcode.NotFound.Errorf("the console has no page for %.20s %.200s", r.Method, r.URL.Path)
}
