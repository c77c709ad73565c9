package api

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/routing"
)

const testBudget = 1 << 20

// echoServer answers with the body, unless the path is /refuse or /slow. served gets a value when a request is over.
func echoServer(t *testing.T, patience Patience) (address string, budget *memory.Budget, served chan struct{}) {
	budget, served = memory.New(testBudget), make(chan struct{}, 100)
	bounded := Bounded(http.HandlerFunc(func(w http.ResponseWriter, plain *http.Request) {
		r := &request{Request: plain, w: w}
		if r.URL.Path == "/refuse" {
			r.send(http.StatusUnauthorized, "text/plain", nil)
			return
		}
		body, err := r.read(32<<20, "batch", eventsCost)
		if r.URL.Path == "/slow" {
			time.Sleep(2 * patience.Sending)
		}
		if refused, ok := err.(*refusal.Error); ok { //nolint:errorlint // it is not wrapped
			r.send(routing.RefusalStatus[refused.Kind], "text/plain", nil)
		} else if err == nil && r.Context().Err() == nil {
			r.send(http.StatusOK, "text/plain", body)
		}
	}), budget, patience)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bounded.ServeHTTP(w, r)
		served <- struct{}{}
	}))
	t.Cleanup(web.Close)
	return web.Listener.Addr().String(), budget, served
}

// post announces length bytes, and sends the first sent of them.
func post(t *testing.T, address, path string, length, sent int) net.Conn {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // a later call would fail too
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", path, length, strings.Repeat("x", sent))
	return conn
}

func wantAnswer(t *testing.T, conn net.Conn, status, length int) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); response.StatusCode != status || len(body) != length+len("\n") {
		t.Fatalf("got %d with %d bytes and %v, want %d", response.StatusCode, len(body), err, status)
	}
}

func TestABodyThatStallsOrTricklesLosesItsConnection(t *testing.T) {
	t.Parallel()
	address, _, _ := echoServer(t, Patience{Memory: time.Minute, Sending: 300 * time.Millisecond, Reading: time.Minute})
	stalled, refused, trickling := post(t, address, "/", 1<<20, 1<<19), post(t, address, "/refuse", 1000, 1), post(t, address, "/", 10_000, 0)
	// A handler may outlast the deadline of a body that has come.
	slow := post(t, address, "/slow", 2*chunk, 2*chunk)
	for conn, status := range map[net.Conn]int{stalled: http.StatusRequestTimeout, refused: http.StatusUnauthorized} {
		defer func() {
			wantAnswer(t, conn, status, 0)
			if _, err := io.ReadAll(conn); err != nil {
				t.Errorf("after %d the connection stayed open: %v", status, err)
			}
		}()
	}
	var err error
	for sent := 0; sent < 3000 && err == nil; sent++ {
		time.Sleep(10 * time.Millisecond)
		_, err = trickling.Write([]byte("x"))
	}
	if err == nil {
		t.Error("a byte at a time kept the connection")
	}
	wantAnswer(t, slow, http.StatusOK, 2*chunk)
}

func TestAReaderThatStallsHoldsNoBudgetAndIsDropped(t *testing.T) {
	t.Parallel()
	const size = 16 << 20 // more than the system buffers
	address, _, _ := echoServer(t, Patience{Memory: time.Minute, Sending: time.Minute, Reading: time.Hour})
	stalled := post(t, address, "/", size, size)
	if _, err := stalled.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, post(t, address, "/", 2*testBudget, 2*testBudget), http.StatusOK, 2*testBudget)

	address, _, served := echoServer(t, Patience{Memory: time.Minute, Sending: time.Minute, Reading: 100 * time.Millisecond})
	post(t, address, "/", size, size)
	select {
	case <-served:
	case <-time.After(time.Minute):
		t.Error("the answer is still being written")
	}
}

func TestARequestThatFindsNoRoomGets429(t *testing.T) {
	t.Parallel()
	address, budget, _ := echoServer(t, Patience{Memory: 20 * time.Millisecond, Sending: time.Minute, Reading: time.Minute})
	holder := budget.ForRun()
	if err := holder.Hold(t.Context(), 2*testBudget); err != nil {
		t.Fatal(err)
	}
	wantAnswer(t, post(t, address, "/", testBudget, testBudget), http.StatusTooManyRequests, 0)
	wantAnswer(t, post(t, address, "/", 10_000, 10_000), http.StatusOK, 10_000)
	holder.Close()
	wantAnswer(t, post(t, address, "/", testBudget, testBudget), http.StatusOK, testBudget)
}
