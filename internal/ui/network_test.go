package ui_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// A network lies between a browser and a service, and can be slow or lose answers. Its
// methods take the start of a request, such as "PUT /v1/rules", or "" for every request.
type network struct {
	url string

	mu     sync.Mutex
	faults []*fault
}

type fault struct {
	request string
	over    chan struct{}
	met     atomic.Int32
	// serve stands in for the proxy.
	serve func(w http.ResponseWriter, r *http.Request, proxy http.Handler)
}

// startBehindNetwork is [start], with a network in between.
func startBehindNetwork(t *testing.T) (*servicetest.Service, *network, *browser) {
	servicetest.Need(t, "POLLEN_TEST_CHROMIUM")
	s := servicetest.Start(t, servicetest.Config(t))
	target, err := url.Parse(s.URL)
	servicetest.Must(t, err)
	n, proxy := new(network), httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := n.faultFor(r); f != nil {
			f.serve(w, r, proxy)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	n.url = server.URL
	return s, n, newBrowser(t, n.url)
}

func (n *network) faultFor(r *http.Request) *fault {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range n.faults {
		select {
		case <-f.over:
		default:
			if strings.HasPrefix(r.Method+" "+r.URL.Path, f.request) {
				return f
			}
		}
	}
	return nil
}

func (n *network) add(request string, serve func(*fault, http.ResponseWriter, *http.Request, http.Handler)) *fault {
	f := &fault{request: request, over: make(chan struct{})}
	f.serve = func(w http.ResponseWriter, r *http.Request, proxy http.Handler) { serve(f, w, r, proxy) }
	n.mu.Lock()
	defer n.mu.Unlock()
	n.faults = append(n.faults, f)
	return f
}

// end lets requests through again, and sends the answers that were delayed.
func (f *fault) end() { close(f.over) }

// await waits until a request has met the fault.
func (f *fault) await(t *testing.T) {
	t.Helper()
	servicetest.Eventually(t, "a request of "+f.request, func() bool { return f.met.Load() > 0 })
}

// delayAnswers lets the service do its work, and holds back its answers until the fault ends.
func (n *network) delayAnswers(request string) *fault {
	return n.add(request, func(f *fault, w http.ResponseWriter, r *http.Request, proxy http.Handler) {
		answer := httptest.NewRecorder()
		proxy.ServeHTTP(answer, r)
		f.met.Add(1)
		select {
		case <-f.over:
		case <-r.Context().Done():
		}
		for name, values := range answer.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	})
}

// loseAnswers lets the service do its work, and then answers as a balancer does that has lost it.
func (n *network) loseAnswers(request string) *fault {
	return n.add(request, func(f *fault, w http.ResponseWriter, r *http.Request, proxy http.Handler) {
		proxy.ServeHTTP(httptest.NewRecorder(), r)
		f.met.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	})
}

// refuse cuts off requests before they reach the service, as while it restarts.
func (n *network) refuse(request string) *fault {
	return n.add(request, func(f *fault, _ http.ResponseWriter, _ *http.Request, _ http.Handler) {
		f.met.Add(1)
		panic(http.ErrAbortHandler)
	})
}
