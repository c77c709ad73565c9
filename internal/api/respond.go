package api

import (
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/internal/auth/signature"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

var jsonOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

func (r *request) send(status int, contentType string, body []byte) {
	r.w.Header()["Content-Type"] = []string{contentType}
	body = append(body, '\n')
	if x, ok := r.w.(*exchange); ok && x.postpone(status, body) {
		return
	}
	r.w.WriteHeader(status)
	_, _ = r.w.Write(body) // the caller has gone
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

// hold waits until the request may use that much memory. It keeps it until its handler returns.
func (r *request) hold(bytes int) error {
	return busyOr(memory.In(r.Context()).Hold(r.Context(), bytes))
}

func busyOr(err error) error {
	if errors.Is(err, memory.ErrBusy) {
		return refusal.Busy.Errorf("%v; send the request again later", err)
	}
	return err
}

// eventsCost is the memory that events take on their way to a topic. The record of a tiny event is many times its text.
func eventsCost(shape memory.Shape) int {
	const copies, recordBytes = 4, 400
	return copies*shape.Bytes + recordBytes*shape.Records
}

// definitionCost is the memory that compiling takes, with a position for every word.
func definitionCost(shape memory.Shape) int { return 64 * shape.Bytes }

// read returns a body of at most limit bytes, and names that limit in a refusal. Once the body
// has come, it waits for the memory that cost says its use will take.
func (r *request) read(limit int, name string, cost func(memory.Shape) int) ([]byte, error) {
	if r.isEncoded() {
		return nil, refusal.Unsupported.Errorf("send the body without Content-Encoding")
	}
	return r.readFrom(r.Body, r.ContentLength, limit, name, cost)
}

func (r *request) isEncoded() bool {
	encoding := r.Header.Get("Content-Encoding")
	return encoding != "" && !strings.EqualFold(encoding, "identity")
}

// readFrom is read for a body that passes through another reader. length is negative if it is not known.
func (r *request) readFrom(source io.Reader, length int64, limit int, name string, cost func(memory.Shape) int) ([]byte, error) {
	if length > int64(limit) {
		return nil, bodyRefusal(&http.MaxBytesError{Limit: int64(limit)}, name)
	}
	body, err := memory.In(r.Context()).ReadAll(r.Context(), http.MaxBytesReader(r.w, io.NopCloser(source), int64(limit)), cost)
	if err != nil {
		return nil, bodyRefusal(err, name)
	}
	return body, nil
}

// bodyRefusal says why a body could not be read. name is that of its limit.
func bodyRefusal(err error, name string) error {
	switch over, isOver := errors.AsType[*http.MaxBytesError](err); {
	case isOver:
		return refusal.TooLarge.Errorf("the body is over the %s limit of %d bytes", name, over.Limit)
	case errors.Is(err, memory.ErrBusy), errors.Is(err, memory.ErrSpool), errors.As(err, new(signature.Fault)):
		return busyOr(err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal.TooSlow.Errorf("the body came too slowly, or stopped coming")
	case errors.As(err, new(*net.OpError)): // its text has the service's own address
		return refusal.Malformed.Errorf("cannot read the body: the connection failed")
	}
	return refusal.Malformed.Errorf("cannot read the body: %v", err)
}

// object reads a body that is one JSON object. An empty body is an empty object.
func (s *server) object(r *request) (*value.Object, error) {
	body, err := r.read(s.Limits.BatchBytes, "batch", memory.Shape.Parsing)
	if err != nil || len(body) == 0 {
		return value.NewObject(0), err
	}
	v, err := value.ParseDepth(textfile.Decode(body), s.Limits.Nesting)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	object, ok := v.(*value.Object)
	if !ok {
		return nil, refusal.Invalid.Errorf("the body must be a JSON object, not a %s", value.TypeName(v))
	}
	return object, nil
}
