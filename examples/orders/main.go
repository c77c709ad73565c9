// Command orders serves the mock warehouse API that this project's workflows call.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"sync"
)

// A warehouse numbers reservations and shipments. Like a real API, it answers a repeated
// Idempotency-Key with what it made the first time.
type warehouse struct {
	mu   sync.Mutex
	made map[string]string
}

func mockAPI() http.Handler {
	w := &warehouse{made: map[string]string{}}
	mux := http.NewServeMux()
	mux.Handle("POST /reservations", w.creates("R"))
	mux.Handle("POST /shipments", w.creates("S"))
	return mux
}

func (w *warehouse) creates(prefix string) http.HandlerFunc {
	return func(reply http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		key := r.Header.Get("Idempotency-Key")
		if key == "" || w.made[key] == "" {
			w.made[key] = fmt.Sprintf("%s-%d", prefix, len(w.made)+1)
		}
		reply.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(reply).Encode(map[string]string{"id": w.made[key]}) // the caller may have left
	}
}

func main() {
	addr := flag.String("addr", "127.0.0.1:8081", "where to listen")
	flag.Parse()
	log.Printf("the mock API is at http://%s", *addr)
	log.Fatal(http.ListenAndServe(*addr, mockAPI()))
}
