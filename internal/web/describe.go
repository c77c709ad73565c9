package web

import (
	"maps"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/value"
)

// Describe is the request as data: {verb, url, headers, body}. Header names are in
// lower case, a JSON body is parsed, and secrets are masked.
func (r *Request) Describe() *value.Object {
	headers := value.NewObject(len(r.header))
	for _, name := range slices.Sorted(maps.Keys(r.header)) {
		headers.Set(strings.ToLower(name), r.secrets.hide(strings.Join(r.header[name], ", ")))
	}
	var body value.Value
	if r.body != nil {
		text := r.secrets.hide(string(r.body))
		parsed, err := value.ParseDepth([]byte(text), r.limits.Nesting)
		if body = parsed; err != nil || !strings.Contains(r.header.Get("Content-Type"), "json") {
			body = text
		}
	}
	return value.ObjectOf("verb", r.verb, "url", r.secrets.hide(r.url.String()), "headers", headers, "body", body)
}
