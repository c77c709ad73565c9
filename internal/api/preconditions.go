package api

import (
	"strings"

	"github.com/pollen-flow/pollen/internal/catalog"
)

const headerIfMatch, headerIfNoneMatch = "If-Match", "If-None-Match"

// precondition reads what the request believes of the definition that it changes.
func (r *request) precondition() catalog.Precondition {
	return catalog.Precondition{Match: etagsIn(r.Header.Values(headerIfMatch)), NoneMatch: etagsIn(r.Header.Values(headerIfNoneMatch))}
}

// etagsIn also takes an ETag that a shell has stripped of its quotes, or that a compressing proxy has marked as weak.
// An empty header gives one that matches nothing, since a script that has lost its ETag must not overwrite anything.
func etagsIn(headers []string) (etags []string) {
	for _, header := range headers {
		for etag := range strings.SplitSeq(header, ",") {
			if etag = strings.TrimSpace(etag); etag != catalog.AnyETag {
				etag = `"` + strings.Trim(strings.TrimPrefix(etag, "W/"), `"`) + `"`
			}
			etags = append(etags, etag)
		}
	}
	return etags
}
