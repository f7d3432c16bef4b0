// Package webhdfs serves WebHDFS, Hadoop's REST protocol. It owns request parsing, error responses, and the
// operations that carry file data, which both datanodes and a namenode's gateway serve. The namenode adds the
// namespace operations.
//
// A web page cannot use the API through a visitor's browser: cross-site requests are rejected, and a file is
// only ever served as a download. A peer that stalls affects only its own connection. A query may hold a token,
// so no query is ever logged.
package webhdfs

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/net/auth"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/loopback"
	"github.com/tusk/tusk/internal/net/rpc"
)

// Prefix comes before a file's path in a URL.
const Prefix = "/webhdfs/v1"

// An Op is one WebHDFS operation, such as OPEN or MKDIRS.
type Op struct {
	// Method is the HTTP method that the operation requires.
	Method string
	// Serve handles a request. Its context carries the caller's user name, as package rpc defines it. Its
	// error is sent as a RemoteException, unless the response has already begun.
	Serve func(context.Context, *Response, *Request) error
	// Redirects marks an operation, such as CREATE, whose first request is only redirected to the
	// server that takes the data. Serve then changes nothing unless Request.Data is set.
	Redirects bool
	// Idempotent marks a change that is safe to repeat, so that a client may retry it on another namenode.
	Idempotent bool
}

// A Handler serves operations to the callers that its Gate admits.
type Handler struct {
	Ops  map[string]Op // by the operation's name in upper case, such as "OPEN"
	Gate compat.Gate
	Log  *slog.Logger

	stall   time.Duration // overrides httpserver.StallTimeout in tests
	recheck time.Duration // overrides recheckInterval in tests
}

// Routes returns h keyed by its URL prefix, for httpserver.Site.
func (h *Handler) Routes() map[string]http.Handler { return map[string]http.Handler{Prefix: h} }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")

	watch := httpserver.Watchdog{ResponseWriter: w, Timeout: cmp.Or(h.stall, httpserver.StallTimeout)}
	watch.ExpectWrite()
	resp := &Response{w: watch}
	req := &Request{
		Path:    compat.CleanPath(cmp.Or(strings.TrimPrefix(r.URL.Path, Prefix), "/")),
		Host:    r.Host,
		body:    r.Body,
		OverTLS: r.TLS != nil,
	}
	if r.ContentLength != 0 {
		req.body = watch.Watch(r.Body)
	}
	switch err := h.serve(resp, r, req); {
	case err == nil:
	case resp.begun:
		h.Log.Info("a WebHDFS response was cut short", "peer", r.RemoteAddr, "op", req.Op, "path", req.Path, "error", err)
		panic(http.ErrAbortHandler) // so that the client cannot mistake a partial body for a whole one
	default:
		resp.fail(exception(err, req))
	}
	watch.ExpectWrite()
}

func (h *Handler) serve(resp *Response, r *http.Request, req *Request) error {
	// Check Sec-Fetch-Site, because a browser sends no Origin header when a page only embeds or links to a
	// URL.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "none" && site != "same-origin" {
		return compat.AccessControl.Errorf("requests from another site's pages are refused")
	}
	if err := cmp.Or(h.Gate.CheckPeer(r.RemoteAddr), req.parse(r.URL.RawQuery)); err != nil {
		return err
	}
	op, known := h.Ops[req.Op]
	switch {
	case !known:
		return badParameter("op", req.Op, "an operation that Tusk supports at this address")
	case op.Method != r.Method:
		return badParameter("op", req.Op, "an operation of "+r.Method+"; use "+op.Method)
	}
	holder, err := h.identify(r, req)
	if err != nil {
		return err
	}
	req.mayChange = op.Method != http.MethodGet && !op.Idempotent && (req.Data || !op.Redirects)
	ctx := rpc.WithUser(rpc.WithOrigin(r.Context(), rpc.Origin{Protocol: "webhdfs", Peer: r.RemoteAddr}), req.User)
	if holder == nil {
		return op.Serve(ctx, resp, req)
	}
	check := func(ctx context.Context) error { return h.Gate.CheckToken(ctx, r.RemoteAddr, *holder) }
	return h.serveWhileValid(compat.AsTokenHolder(ctx), check, op, resp, req)
}

// identify sets req.User to the user that the request acts as. If the request has a token, that user is the token's
// owner, whatever name the request states, and identify returns the token's holder too.
func (h *Handler) identify(r *http.Request, req *Request) (holder *auth.User, err error) {
	if req.Text("delegation") == "" {
		account := func() (loopback.Account, error) { return httpserver.IdentifyAccount(h.Gate.Secret, r) }
		req.User, err = h.Gate.Identify(r.Context(), compat.Peer{Addr: r.RemoteAddr, Account: account}, req.User)
		return nil, err
	}
	token, err := req.Token("delegation")
	if err != nil {
		return nil, err
	}
	u, err := token.Verify(h.Gate.Secret)
	if err != nil {
		return nil, compat.ForToken(err)
	}
	req.User = u.Name
	return &u, h.Gate.CheckToken(r.Context(), r.RemoteAddr, u)
}

func exception(err error, req *Request) *compat.Exception {
	e := compat.Translate(err, req.Path)
	if e.Class == compat.Standby && req.mayChange {
		// Report an IOException rather than a StandbyException, which clients would retry: WebHDFS
		// has no request ID to keep a change from being applied twice.
		return compat.IO.Errorf("%s may or may not have been changed: %v", req.Path, e)
	}
	return e
}

// A Response is the answer to one request. If nothing is sent, it is an empty 200.
type Response struct {
	w     httpserver.Watchdog
	begun bool
	// revoked holds the error that ends the request, once its token has been found to be no longer valid.
	revoked atomic.Pointer[compat.Exception]
}

// Write sends part of the body.
func (r *Response) Write(p []byte) (int, error) {
	if e := r.revoked.Load(); e != nil {
		return 0, e
	}
	r.begun = true
	return r.w.Write(p)
}

// BeginJSON says that the body will be JSON.
func (r *Response) BeginJSON() { r.w.Header().Set("Content-Type", "application/json") }

// Reply sends the JSON object {name: value}, which is the form of every WebHDFS response body.
func Reply[T any](r *Response, name string, value T) error {
	r.BeginJSON()
	return json.NewEncoder(r).Encode(map[string]T{name: value})
}

// Redirect sends a client to the host:port that will carry its request's data.
func (r *Response) Redirect(req *Request, host string) error {
	location := req.dataURL(host)
	if req.NoRedirect {
		return Reply(r, "Location", location)
	}
	r.w.Header().Set("Location", location)
	r.w.WriteHeader(http.StatusTemporaryRedirect)
	return nil
}

func (r *Response) fail(e *compat.Exception) {
	status := http.StatusForbidden // HDFS answers 403 for any IOException
	switch e.Class {
	case compat.FileNotFound:
		status = http.StatusNotFound
	case compat.IllegalArgument, compat.IllegalParameter, compat.InvalidPath, compat.Unsupported:
		status = http.StatusBadRequest
	}
	r.w.Header().Del("Content-Length")
	r.w.Header().Del("Content-Disposition")
	r.BeginJSON()
	r.w.WriteHeader(status)
	class := string(e.Class)
	_ = Reply(r, "RemoteException", map[string]string{ // a failed write cannot be reported to anyone
		"exception": class[strings.LastIndexAny(class, ".$")+1:], "javaClassName": class, "message": e.Message,
	})
}
