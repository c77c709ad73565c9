package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/value"
)

func TestAccountPage(t *testing.T) {
	server := httptest.NewServer(mockAPI())
	defer server.Close()
	f, err := flow.LoadFile("account.yaml", flow.Config{Constants: value.ObjectOf("api", server.Listener.Addr().String())})
	if err != nil {
		t.Fatal(err)
	}

	page, err := f.Run(t.Context(), value.ObjectOf("user_id", 1), flow.Options{})
	const want = `{"name":"Customer 1","city":"Ely","orders":[` +
		`{"id":7615917337495251231,"status":"shipped","total":10.5,"lines":[{"title":"Plum jam","stars":4.5,"qty":2},{"title":"Green tea","stars":null,"qty":1}]},` +
		`{"id":7615917337495251232,"status":"open","total":22.7,"lines":[{"title":"Heather honey","stars":3.0,"qty":3},{"title":"Plum jam","stars":4.5,"qty":1}]}]}`
	if err != nil || value.Text(page) != want {
		t.Errorf("got %v, %v", page, err)
	}

	_, err = f.Run(t.Context(), value.ObjectOf("user_id", 2), flow.Options{})
	if failure, ok := errors.AsType[*flow.Error](err); !ok || failure.Status != http.StatusNotFound {
		t.Errorf("an unknown user gave %v", err)
	}
}
