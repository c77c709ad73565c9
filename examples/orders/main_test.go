package main

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestAnOrderIsReservedPaidAndShipped(t *testing.T) {
	api := httptest.NewServer(mockAPI())
	defer api.Close()
	config := servicetest.Config(t)
	config.Project = t.TempDir()
	servicetest.Must(t, os.CopyFS(config.Project, os.DirFS(".")))
	for _, name := range []string{"fulfil", "ship"} {
		path := filepath.Join(config.Project, "workflows", name+".yaml")
		text, err := os.ReadFile(path)
		servicetest.Must(t, err)
		servicetest.Must(t, os.WriteFile(path, []byte(strings.Replace(string(text), "127.0.0.1:8081", api.Listener.Addr().String(), 1)), 0o644))
	}

	s := servicetest.Start(t, config)
	s.Send("orders", `{"order": "A-1", "sku": "jam", "quantity": 2}`)
	s.Await("/v1/runs?status=waiting", 1)
	s.Stop()

	s = servicetest.Start(t, config)
	s.Send("payments", `{"order": "A-2", "status": "paid", "amount": 1}`, `{"order": "A-1", "status": "paid", "amount": 6.4}`)
	runs := s.Await("/v1/runs?status=succeeded", 2)
	got := strings.Join(servicetest.Column(runs, "result"), " ")
	if want := `{"order":"A-1","reservation":"R-1","amount":6.4} {"order":"A-1","tracking":"S-2"}`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
