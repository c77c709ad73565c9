// Command orders serves the mock shop API that this project's workflow and the manual's recipes call.
package main

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
)

// A shop makes reservations, charges and shipments, and takes them back. Like a real API,
// it answers a repeated Idempotency-Key with what it made the first time.
type shop struct {
	mu      sync.Mutex
	byKey   map[string]*entry
	entries map[string]*entry // by id
}

type entry struct {
	ID       string `json:"id"`
	Order    string `json:"order"`
	Kind     string `json:"kind"`
	Reversed bool   `json:"reversed"`
}

func newShop() *shop { return &shop{byKey: map[string]*entry{}, entries: map[string]*entry{}} }

func (s *shop) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /{kind}", s.create)
	mux.HandleFunc("DELETE /{kind}/{id}", s.reverse)
	return mux
}

func (s *shop) create(w http.ResponseWriter, r *http.Request) {
	made := &entry{Kind: r.PathValue("kind")}
	if err := json.NewDecoder(r.Body).Decode(made); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if made.Kind == "shipments" && strings.HasPrefix(made.Order, "X") {
		http.Error(w, "no carrier goes there", http.StatusUnprocessableEntity)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.Header.Get("Idempotency-Key")
	if key == "" || s.byKey[key] == nil {
		made.ID = fmt.Sprintf("%s-%d", strings.ToUpper(made.Kind[:1]), len(s.entries)+1)
		s.byKey[key], s.entries[made.ID] = made, made
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{"id": s.byKey[key].ID}) // the caller may have left
}

func (s *shop) reverse(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if made := s.entries[r.PathValue("id")]; made != nil {
		made.Reversed = true
		w.WriteHeader(http.StatusNoContent)
	} else {
		http.NotFound(w, r)
	}
}

// logCalls prints a line for each request, with its body.
func logCalls(logger *log.Logger, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // api refuses a body that was cut short
		logger.Print(strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, r.URL.EscapedPath(), body)))
		r.Body = io.NopCloser(bytes.NewReader(body))
		api.ServeHTTP(w, r)
	})
}

func main() {
	addr := flag.String("addr", "127.0.0.1:8081", "where to listen")
	flag.Parse()
	log.Printf("the mock API is at http://%s", *addr)
	log.Fatal(http.ListenAndServe(*addr, logCalls(log.New(os.Stderr, "", 0), newShop().handler())))
}
