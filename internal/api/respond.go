package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/diag"
	"github.com/pollen-flow/pollen/internal/refusal"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/internal/textfile"
	"github.com/pollen-flow/pollen/value"
)

// A Problem is an error as RFC 9457 describes it.
type Problem struct {
	Title  string         `json:"title"`
	Status int            `json:"status"`
	Detail string         `json:"detail"`
	Code   string         `json:"code,omitempty" doc:"The flow's error code"`
	Node   string         `json:"node,omitempty" doc:"The node that failed"`
	Errors []diag.Problem `json:"errors,omitempty" doc:"Each fault in a definition or a batch, with its position"`
}

var flowStatus = map[flow.Code]int{
	flow.CodeScript:   http.StatusInternalServerError,
	flow.CodeHTTP:     http.StatusBadGateway,
	flow.CodeCanceled: http.StatusServiceUnavailable,
	flow.CodeTimeout:  http.StatusGatewayTimeout,
}

func (s *server) problemOf(r *request, err error) Problem {
	p := Problem{Status: http.StatusUnprocessableEntity, Detail: err.Error()}
	problems, positioned := errors.AsType[diag.Problems](err)
	p.Errors = problems
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		p.Status, p.Detail = refused.Status, refused.Message
	} else if failure, ok := errors.AsType[*flow.Error](err); ok {
		p.Code, p.Node, p.Detail = string(failure.Code), failure.Node, failure.Message
		if status, ok := flowStatus[failure.Code]; ok {
			p.Status = status
		}
	} else if !positioned {
		if !errors.Is(err, context.Canceled) {
			s.log.Error("cannot serve a request", "method", r.Method, "route", r.Pattern, "error", err)
		}
		p.Status, p.Detail = http.StatusServiceUnavailable, "the service cannot do this now; try again"
		if r.who.IsAdmin() {
			p.Detail += ": " + err.Error()
		}
	}
	p.Title = http.StatusText(p.Status)
	return p
}

func (s *server) writeProblem(r *request, err error) {
	p := s.problemOf(r, err)
	if p.Status == http.StatusTooManyRequests || p.Status == http.StatusServiceUnavailable {
		r.w.Header().Set("Retry-After", "1")
	}
	body, _ := json.Marshal(p, jsonOptions) // plain fields
	r.send(p.Status, "application/problem+json", body)
}

var jsonOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

func (r *request) send(status int, contentType string, body []byte) {
	r.w.Header()["Content-Type"] = []string{contentType}
	r.w.WriteHeader(status)
	_, _ = r.w.Write(append(body, '\n')) // the caller has gone
}

func (r *request) reply(status int, v any) error {
	body, err := json.Marshal(v, jsonOptions)
	if err == nil {
		r.send(status, "application/json", body)
	}
	return err
}

func (r *request) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType
}

// bytes reads a body of at most limit bytes. name is the limit's.
func (r *request) bytes(limit int, name string) ([]byte, error) {
	tooLarge := func() error { return refusal.TooLarge("the body is over the %s limit of %d bytes", name, limit) }
	if r.ContentLength > int64(limit) {
		return nil, tooLarge()
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refusal.New(http.StatusUnsupportedMediaType, "send the body without Content-Encoding")
	}
	body, err := io.ReadAll(http.MaxBytesReader(r.w, r.Body, int64(limit)))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge()
	} else if err != nil {
		return nil, refusal.New(http.StatusBadRequest, "cannot read the body: %v", err)
	}
	return body, nil
}

// object reads a body that is one JSON object. An empty body is an empty object.
func (s *server) object(r *request) (*value.Object, error) {
	body, err := r.bytes(s.catalog.Limits.BatchBytes, "batch")
	if err != nil || len(body) == 0 {
		return value.NewObject(0), err
	}
	v, err := value.ParseDepth(textfile.Decode(body), s.catalog.Limits.Nesting)
	if err != nil {
		return nil, refusal.Invalid("%v", err)
	}
	object, ok := v.(*value.Object)
	if !ok {
		return nil, refusal.Invalid("the body must be a JSON object, not a %s", value.TypeName(v))
	}
	return object, nil
}

// A List is one page of a collection, newest first.
type List[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
}

const defaultPage, largestPage = 100, 1000

// pageBytes ends a page early. A thousand runs with large results would not fit in memory.
const pageBytes = 16 << 20

// replyList sends a page. fetch is asked for one item more, to tell whether there is a next.
func replyList[S, T any](r *request, fetch func(store.Page) ([]S, error), show func(S) (cursor int64, item T)) error {
	query, page := r.URL.Query(), store.Page{Limit: defaultPage}
	var err error
	if text := query.Get("limit"); text != "" {
		if page.Limit, err = strconv.Atoi(text); err != nil || page.Limit < 1 || page.Limit > largestPage {
			return refusal.Invalid("limit must be from 1 to %d", largestPage)
		}
	}
	if text := query.Get("cursor"); text != "" {
		if page.Before, err = strconv.ParseInt(text, 10, 64); err != nil {
			return refusal.Invalid("cursor must be the next of an earlier page")
		}
	}
	found, err := fetch(store.Page{Before: page.Before, Limit: page.Limit + 1, Bytes: pageBytes})
	if err != nil {
		return err
	}
	var list List[T]
	var bytes int
	for i, stored := range found[:min(len(found), page.Limit)] {
		cursor, item := show(stored)
		if sized, ok := any(stored).(store.Sized); ok {
			bytes += sized.Size()
		}
		if list.Items = append(list.Items, item); i == page.Limit-1 && len(found) > page.Limit || bytes >= pageBytes {
			list.Next = new(fmt.Sprint(cursor))
			break
		}
	}
	return r.reply(http.StatusOK, list)
}
