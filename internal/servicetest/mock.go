package servicetest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A Mock is a loopback server for web nodes and webhooks to call. It remembers each request.
type Mock struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	requests []Request
}

// A Request is one call that a [Mock] got. Its Reply is the request's own headers and body.
type Request struct {
	Reply
	Path, Query string
}

// NewMock serves handler, or an empty 200 if that is nil.
func NewMock(t testing.TB, handler http.HandlerFunc) *Mock {
	m := &Mock{t: t}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the caller may have been killed
		request := Request{ReplyOf(body), r.URL.Path, r.URL.RawQuery}
		request.Header = r.Header
		m.mu.Lock()
		m.requests = append(m.requests, request)
		m.mu.Unlock()
		if handler != nil {
			handler(w, r)
		}
	}))
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	m.URL = web.URL
	return m
}

// Requests lists those to one path so far.
func (m *Mock) Requests(path string) []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(r Request) bool { return r.Path != path })
}

// Await waits for at least count requests to a path.
func (m *Mock) Await(path string, count int) []Request {
	m.t.Helper()
	Eventually(m.t, "requests to "+path, func() bool { return len(m.Requests(path)) >= count })
	return m.Requests(path)
}
