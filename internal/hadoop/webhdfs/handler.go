// Package webhdfs serves Hadoop's REST protocol. It owns the protocol's requests
// and errors, and the operations that carry a file's bytes, which datanodes and a
// namenode's gateway both serve. The namenode adds those on the namespace.
//
// A web page cannot use it through a visitor's browser: requests from another
// site are refused, and a file is only ever served as a download. A peer that
// stalls costs its own connection and no more.
package webhdfs

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/tusk/tusk/internal/hadoop/compat"
	"github.com/tusk/tusk/internal/net/httpserver"
	"github.com/tusk/tusk/internal/net/rpc"
)

// Prefix comes before a file's path in a URL.
const Prefix = "/webhdfs/v1"

// An Op is one operation.
type Op struct {
	// Method is the HTTP method that it must be asked for with.
	Method string
	// Serve runs under a context that carries the caller's name for package rpc.
	// Its error becomes the response, unless that has begun.
	Serve func(context.Context, *Response, *Request) error
	// Redirects says that Serve changes nothing unless the request is for Data.
	Redirects bool
}

// A Handler serves operations to the callers that its Gate admits.
type Handler struct {
	Ops  map[string]Op // by name, in upper case
	Gate compat.Gate
	Log  *slog.Logger

	stall time.Duration // in place of httpserver.StallTimeout
}

// Routes returns h under the path that it answers.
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
	req := &Request{Path: compat.CleanPath(cmp.Or(strings.TrimPrefix(r.URL.Path, Prefix), "/")), Host: r.Host, body: r.Body, overTLS: r.TLS != nil}
	if r.ContentLength != 0 {
		req.body = watch.Watch(r.Body)
	}
	switch err := h.serve(resp, r, req); {
	case err == nil:
	case resp.begun:
		h.Log.Info("a WebHDFS response was cut short", "peer", r.RemoteAddr, "op", req.Op, "path", req.Path, "error", err)
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	default:
		resp.fail(exception(err, req))
	}
	watch.ExpectWrite()
}

func (h *Handler) serve(resp *Response, r *http.Request, req *Request) (err error) {
	// A browser sends no Origin when a page merely embeds or links to a URL.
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
	if req.User, err = h.Gate.Identify(r.Context(), r.RemoteAddr, req.User); err != nil {
		return err
	}
	req.mayChange = op.Method != http.MethodGet && (req.Data || !op.Redirects)
	ctx := rpc.WithOrigin(r.Context(), rpc.Origin{Protocol: "webhdfs", Peer: r.RemoteAddr})
	return op.Serve(rpc.WithUser(ctx, req.User), resp, req)
}

func exception(err error, req *Request) *compat.Exception {
	e := compat.Translate(err, req.Path)
	if e.Class == compat.Standby && req.mayChange {
		// Clients would try again, and no request ID could make that happen once.
		return compat.IO.Errorf("%s may or may not have been changed: %v", req.Path, e)
	}
	return e
}

// A Response is the answer to one request. If nothing is sent, it is an empty 200.
type Response struct {
	w     httpserver.Watchdog
	begun bool
}

// Write sends part of the body.
func (r *Response) Write(p []byte) (int, error) {
	r.begun = true
	return r.w.Write(p)
}

// BeginJSON says that the body will be JSON.
func (r *Response) BeginJSON() { r.w.Header().Set("Content-Type", "application/json") }

// Reply sends a JSON object with one member, which is the form of every body.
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
	status := http.StatusForbidden // as for any IOException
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
	_ = Reply(r, "RemoteException", map[string]string{ // nobody is left to tell
		"exception": class[strings.LastIndexByte(class, '.')+1:], "javaClassName": class, "message": e.Message,
	})
}
