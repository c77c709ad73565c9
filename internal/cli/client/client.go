// Package client speaks to a running service through its routes.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/base/duty"
	"github.com/pollen-flow/pollen/internal/inspect"
	"github.com/pollen-flow/pollen/value"
)

// A Client acts with one token. It follows no redirect, which could turn a change into a GET.
type Client struct {
	base   string
	header http.Header
	http   *http.Client
}

// New returns a client of the service at base. owner is the client to act for, or "".
func New(base *url.URL, token, owner string) *Client {
	header := http.Header{"Authorization": {"Bearer " + token}}
	if owner != "" {
		header.Set(api.HeaderRunAs, owner)
		header.Set(api.HeaderReferrer, "pollen command line")
	}
	return &Client{strings.TrimSuffix(base.String(), "/"), header, &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Bearing returns a client that sends another token.
func (c *Client) Bearing(token string) *Client {
	other := *c
	other.header = c.header.Clone()
	other.header.Set("Authorization", "Bearer "+token)
	return &other
}

// Trust has the client accept only certificates of these authorities.
func (c *Client) Trust(authorities *x509.CertPool) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: authorities}
	c.http.Transport = transport
}

// An Error is the service's answer to a request that it did not carry out.
type Error struct{ api.Problem }

func (e *Error) Error() string { return e.Detail }

// Status is the HTTP status of an [*Error], or 0.
func Status(err error) int {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Status
	}
	return 0
}

// ErrUnreachable is wrapped when no answer came, or none that a Pollen service would give.
var ErrUnreachable = errors.New("cannot reach the service")

// ErrWantsTLS is wrapped too when plain HTTP was sent to a service that has a certificate.
var ErrWantsTLS = errors.New("it serves HTTPS")

// Path joins a route's steps below /v1, so that a name stays one step whatever is in it.
func Path(steps ...string) string {
	path := "/v1"
	for _, step := range steps {
		if step = url.PathEscape(step); strings.Trim(step, ".") == "" {
			step = strings.ReplaceAll(step, ".", "%2E")
		}
		path += "/" + step
	}
	return path
}

// A Reply is a part of an answer, both decoded and as it came.
type Reply[T any] struct {
	Value T
	JSON  jsontext.Value
}

// UnmarshalJSON keeps large integers exact.
func (r *Reply[T]) UnmarshalJSON(data []byte) error {
	r.JSON = bytes.Clone(data)
	return json.Unmarshal(data, &r.Value, exact)
}

var exact = json.WithUnmarshalers(json.UnmarshalFunc(func(data []byte, v *value.Value) (err error) {
	*v, err = value.ParseDepth(data, len(data))
	return err
}))

// A Request is one call of a route.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	Body         []byte
}

func (c *Client) send(ctx context.Context, r Request) (*http.Response, error) {
	address := c.base + r.Path
	if len(r.Query) > 0 {
		address += "?" + r.Query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, address, bytes.NewReader(r.Body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, c.header)
	maps.Copy(request.Header, r.Header)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer response.Body.Close()
	refused := new(Error)
	if json.UnmarshalRead(response.Body, &refused.Problem) != nil || refused.Detail == "" {
		if response.StatusCode == http.StatusBadRequest && response.ProtoMinor == 0 && response.TLS == nil { // how Go's TLS servers answer plain HTTP
			return nil, c.unreachable(ctx, ErrWantsTLS)
		}
		return nil, c.unreachable(ctx, fmt.Errorf("something else answered %s", strings.TrimSpace(response.Status+" "+response.Header.Get("Location"))))
	}
	return nil, refused
}

func (c *Client) unreachable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, c.base, cause)
}

// Do sends a request, and decodes its answer if it has one.
func Do[T any](ctx context.Context, c *Client, r Request) (reply Reply[T], err error) {
	response, err := c.send(ctx, r)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return reply, nil
	}
	if err := json.UnmarshalRead(response.Body, &reply); err != nil {
		return reply, c.unreachable(ctx, fmt.Errorf("its answer cannot be read: %w", err))
	}
	return reply, nil
}

// Get reads the route of those steps.
func Get[T any](ctx context.Context, c *Client, steps ...string) (Reply[T], error) {
	return Do[T](ctx, c, Request{Method: http.MethodGet, Path: Path(steps...)})
}

// List yields the items of a collection, newest first, up to limit. Empty filters are left out.
func List[T any](ctx context.Context, c *Client, path string, filters map[string]string, limit int) iter.Seq2[Reply[T], error] {
	return func(yield func(Reply[T], error) bool) {
		query := url.Values{}
		for name, text := range filters {
			if text != "" {
				query.Set(name, text)
			}
		}
		for left := limit; left > 0; {
			query.Set("limit", strconv.Itoa(min(left, 200)))
			page, err := Do[api.List[Reply[T]]](ctx, c, Request{Method: http.MethodGet, Path: path, Query: query})
			if err != nil {
				yield(Reply[T]{}, err)
				return
			}
			for _, item := range page.Value.Items {
				if left--; !yield(item, nil) {
					return
				}
			}
			if page.Value.Next == nil {
				return
			}
			query.Set("cursor", *page.Value.Next)
		}
	}
}

// backlogPatience is how long Send goes on offering one batch to a service that is too far behind.
const backlogPatience = 5 * time.Minute

// Send puts lines of JSON on a topic. With headers there is one line, which is sent as a single
// event: in a batch an id among them would become id#1. waiting is called each time that the service asks for a pause.
func (c *Client) Send(ctx context.Context, topic string, lines []byte, headers http.Header, waiting func()) error {
	header := http.Header{"Content-Type": {"application/x-ndjson"}}
	if len(headers) > 0 {
		header.Set("Content-Type", "application/json")
		maps.Copy(header, headers)
	}
	for end := time.Now().Add(backlogPatience); ; {
		_, err := Do[api.Accepted](ctx, c, Request{Method: http.MethodPost, Path: Path("topics", topic, "events"), Header: header, Body: lines})
		if Status(err) != http.StatusTooManyRequests || time.Now().After(end) {
			return err
		}
		waiting()
		if !duty.Sleep(ctx, time.Second, nil) {
			return ctx.Err()
		}
	}
}

// Backtest runs a backtest, and passes on its progress.
func (c *Client) Backtest(ctx context.Context, trial api.Trial, progress func(inspect.Progress)) (result Reply[inspect.Backtest], err error) {
	body, err := json.Marshal(trial)
	if err != nil {
		return result, err
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/x-ndjson"}}
	response, err := c.send(ctx, Request{Method: http.MethodPost, Path: Path("backtests"), Header: header, Body: body})
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	for lines := jsontext.NewDecoder(response.Body); ; {
		var line Reply[api.TrialLine]
		switch err := json.UnmarshalDecode(lines, &line); {
		case errors.Is(err, io.EOF):
			return result, c.unreachable(ctx, errors.New("its answer broke off"))
		case err != nil:
			return result, c.unreachable(ctx, err)
		case line.Value.Error != nil:
			return result, &Error{*line.Value.Error}
		case line.Value.Progress == nil:
			return result, result.UnmarshalJSON(line.JSON)
		}
		progress(*line.Value.Progress)
	}
}
