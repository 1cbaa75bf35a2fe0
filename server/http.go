package server

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"net/http"
	"net/url"
	"strings"

	"github.com/tierbound/tierbound/attest/endpoint"
)

// Handler serves every face of the registry on one port, for a program that
// does not use [Server.Serve]. gRPC needs HTTP/2.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	endpoint.Health(mux, s.Ready)
	s.routeOAuth(mux)
	s.routeLogs(mux)
	s.routeCatalogue(mux)
	mux.Handle("/v1/", bounded(s.jsonAPI().ServeHTTP))
	mux.HandleFunc("GET /v1/watch", s.serveWatch)

	web := s.guarded(s.meters.IfLocal(s.config.URL, mux))
	prefix, grpcServer := s.pathPrefix(), s.grpcServer()
	underPrefix := http.StripPrefix(prefix, web)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), grpcContentType):
			grpcServer.ServeHTTP(w, r)
		case prefix != "" && strings.HasPrefix(r.URL.Path, prefix+"/"):
			// A proxy in front may or may not have removed the path of the public URL.
			underPrefix.ServeHTTP(w, r)
		default:
			web.ServeHTTP(w, r)
		}
	})
}

// guarded applies the limits and deadlines that hold on every route.
func (s *Server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out := &reply{ResponseWriter: w, status: http.StatusOK}
		out.call = s.newCall(httpOperation(r.Method, r.URL.Path), r.RemoteAddr, r.Header["X-Forwarded-For"])
		defer func() { out.end(out.status) }()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		// Only test recorders cannot take deadlines.
		control := http.NewResponseController(w)
		_ = control.SetWriteDeadline(out.began.Add(replyTimeout))
		if r.ContentLength != 0 {
			_ = control.SetReadDeadline(out.began.Add(requestTimeout))
			out.bytes = int(min(max(r.ContentLength, 0), maxRequestSize))
		}
		if err := out.admit(r.Context(), r.TLS); err != nil {
			s.refuse(out, r, err)
			return
		}
		next.ServeHTTP(out, r)
	})
}

// A reply is the answer to a call over HTTP.
type reply struct {
	http.ResponseWriter
	call
	status int
}

func (r *reply) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(data []byte) (int, error) {
	r.bytes += len(data)
	return r.ResponseWriter.Write(data)
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (s *Server) pathPrefix() string {
	u, _ := url.Parse(s.config.URL) // the trust file was validated
	return u.EscapedPath()
}

// bounded limits a request's size and time.
func bounded(handle http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestSize)
		handle(w, r)
	})
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := s.refusal(r.Pattern, err)
	if out, ok := w.(*reply); ok {
		refusal = out.refuse(r.Context(), refusal)
	}
	status := refusal.Code.HTTPStatus()
	if status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Cache-Control", "no-store")
	writeJSON(w, status, refusal)
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, value, jsontext.AllowInvalidUTF8(true), json.Deterministic(true)) // fails only if the caller has gone
}
