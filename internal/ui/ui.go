// Package ui serves the web pages: static files that call the routes with the user's token.
// They hold no data and set no cookie, so they have the routes' rights and no others, and
// another site has nothing to forge a request with.
package ui

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec"
)

//go:embed static
var files embed.FS

// policy lets a page load only these files, and keeps text from ever being parsed as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Mount adds the first page at / and its files under /ui/.
func Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", serve)
	mux.HandleFunc("GET /ui/{file...}", serve)
	mux.HandleFunc("GET /ui/kinds.json", func(w http.ResponseWriter, r *http.Request) { send(w, r, "kinds.json", kinds()) })
}

// kinds outlines the keys of each kind of definition, from which the pages make their forms.
var kinds = sync.OnceValue(func() []byte {
	outlines := map[string][]spec.Outline{}
	for _, kind := range catalog.Kinds {
		outlines[kind.Name] = spec.OutlineOf(kind.Keys)
	}
	text, _ := json.Marshal(outlines) // plain fields
	return text
})

func serve(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(r.PathValue("file"), "index.html")
	content, err := files.ReadFile("static/" + name)
	if err != nil || name == "index.html" && r.URL.Path != "/" { // its links are relative to /
		http.NotFound(w, r)
		return
	}
	send(w, r, name, content)
}

func send(w http.ResponseWriter, r *http.Request, name string, content []byte) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// Always revalidated, so that an upgrade never mixes old modules with new.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
