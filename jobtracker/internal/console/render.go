package console

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"html/template"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tusk/tusk/internal/base/errcode"
	"github.com/tusk/tusk/internal/net/httpserver"
)

var (
	//go:embed static
	assets embed.FS
	//go:embed templates
	sources embed.FS
)

// templates parses the HTML templates on first use, not at start-up, because every tusk command and built-in task
// links this package.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(sources, "templates/*.html"))
})

// How often a page refreshes itself.
const (
	often  = time.Second
	seldom = 3 * time.Second
)

// A view is the data of one page. Its JSON form is an interface that users' scripts rely on.
type view interface{ frame() frame }

// A frame holds a view's template name, title, navigation section and refresh interval.
type frame struct {
	template       string
	Title, Section string
	Refresh        time.Duration // how often the page reloads itself; zero for a page that will not change
}

// A document is the data for the header and footer templates, which every page shares.
type document struct {
	frame
	visitor
	JSON string
	Now  time.Time
}

func wantsJSON(r request) bool {
	return r.URL.Query().Get("format") == "json" || strings.HasPrefix(r.Header.Get("Accept"), "application/json")
}

func render(w http.ResponseWriter, r request, status int, v view) (err error) {
	var body bytes.Buffer
	kind := "text/html; charset=utf-8"
	if wantsJSON(r) {
		kind, err = "application/json", json.NewEncoder(&body).Encode(v)
	} else {
		d, t := document{v.frame(), r.visitor, r.with("format", "json"), time.Now()}, templates()
		err = cmp.Or(
			t.ExecuteTemplate(&body, "top", d),
			t.ExecuteTemplate(&body, d.template, v),
			t.ExecuteTemplate(&body, "bottom", d),
		)
	}
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", kind)
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // a write fails only if the visitor has disconnected
	return nil
}

// attach sends content as a download, with headers that stop a browser from rendering it.
func attach(w http.ResponseWriter, r request, name string, content io.ReadSeeker) {
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	watched := httpserver.Watchdog{ResponseWriter: w, Timeout: httpserver.StallTimeout}
	http.ServeContent(watched, r.Request, "", time.Time{}, content)
}

// A problem is the data of an error page.
type problem struct {
	Kind   errcode.Kind `json:"kind"`
	Error  string       `json:"error"`
	Status int          `json:"-"`
}

var statuses = map[errcode.Kind]int{
	errcode.Invalid:         http.StatusBadRequest,
	errcode.Limit:           http.StatusBadRequest,
	errcode.IsDirectory:     http.StatusBadRequest,
	errcode.Unauthenticated: http.StatusUnauthorized,
	errcode.Permission:      http.StatusForbidden,
	errcode.NotFound:        http.StatusNotFound,
	errcode.NotDirectory:    http.StatusNotFound,
	errcode.NotLeader:       http.StatusServiceUnavailable,
	errcode.Unavailable:     http.StatusServiceUnavailable,
	errcode.NoDatanodes:     http.StatusServiceUnavailable,
}

func (p problem) frame() frame {
	f := frame{template: "problem", Title: http.StatusText(p.Status)}
	if p.Status == http.StatusServiceUnavailable {
		f.Refresh = seldom
	}
	return f
}

func renderError(w http.ResponseWriter, r request, err error) {
	kind := errcode.KindOf(err)
	p := problem{kind, clip(err.Error(), maxMessage), cmp.Or(statuses[kind], http.StatusInternalServerError)}
	if kind == errcode.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if err := render(w, r, p.Status, p); err != nil {
		http.Error(w, p.Error, p.Status)
	}
}
