package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/value"
)

// sharedClient keeps enough idle connections that a wide fork reuses all of its own.
var sharedClient = &http.Client{Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
	ForceAttemptHTTP2:   true,
	MaxIdleConns:        1024,
	MaxIdleConnsPerHost: 256,
	IdleConnTimeout:     90 * time.Second,
	TLSHandshakeTimeout: 10 * time.Second,
}}

// A Failure is a call that gave no result. Only its Cause may show a secret.
type Failure struct {
	Message string
	Network bool  // the exchange itself broke
	Cause   error // for errors.Is only

	// These are set if a response came.
	Status     int
	Headers    *value.Object
	Body       value.Value
	Excerpt    string // the start of Body, as one line of text
	RetryAfter time.Duration
}

// Send makes the call. A nil client is a shared one. share, if not nil, is made to hold the result.
func (r *Request) Send(ctx context.Context, client *http.Client, share *memory.Share) (value.Value, *Failure) {
	r.refusedByBase, r.askedPause = false, 0
	request, err := http.NewRequestWithContext(ctx, r.verb, r.url.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, r.broken(err)
	}
	r.attachBody(request)
	request.Header = r.header.Clone()
	if host := r.header.Get("Host"); host != "" {
		request.Host = host
	}
	response, err := r.following(client).Do(request)
	if err != nil {
		return nil, r.broken(err)
	}
	defer response.Body.Close()
	r.noteAnswer(response)
	switch status := response.StatusCode; {
	case status < http.StatusOK:
		// After a 101 the connection speaks another protocol, so there is no body to wait for.
		return nil, r.answered(response, nil, statusLine(status))
	case r.format.whole:
		body, failure := r.receive(ctx, response, share)
		if failure != nil {
			return nil, failure
		}
		return Response(status, r.headersOf(response), body), nil
	case status == http.StatusNotModified && r.isConditional():
		return nil, nil
	case status >= http.StatusMultipleChoices:
		return nil, r.refused(ctx, response, share)
	}
	return r.receive(ctx, response, share)
}

func (r *Request) isConditional() bool {
	return r.header.Get("If-None-Match") != "" || r.header.Get("If-Modified-Since") != ""
}

// Rejection is the failure that the result of a node with format: response would be without
// that format, for the node's retry policy to judge. It is nil for a status below 400.
func (r *Request) Rejection(result value.Value) *Failure {
	response, ok := result.(*value.Object)
	if !ok || !r.format.whole {
		return nil
	}
	field, _ := response.Get("status")
	status, _ := field.(int64)
	if status < http.StatusBadRequest {
		return nil
	}
	failure := r.fail(int(status), nil, statusLine(int(status)))
	field, _ = response.Get("body")
	failure.Excerpt = r.startOf(field)
	field, _ = response.Get("headers")
	if headers, ok := field.(*value.Object); ok {
		header := http.Header{}
		for _, name := range []string{"retry-after", "date"} {
			if text, ok := headers.Get(name); ok {
				header.Set(name, value.Text(text))
			}
		}
		failure.RetryAfter = RetryAfter(header)
	}
	return failure
}

// mostErrorBytes bounds the body that a failure carries.
const mostErrorBytes = 1 << 20

// refused quotes the start of the body, which usually says why. Reading it also frees the connection for reuse.
func (r *Request) refused(ctx context.Context, response *http.Response, share *memory.Share) *Failure {
	m := parseMedia(response.Header.Get("Content-Type"))
	// The status is the failure, whatever the body does.
	body, err := readDecoded(ctx, response, min(mostErrorBytes, r.limits.Bytes), share, memory.Shape.Parsing)
	r.noteEchoedTokens(body)
	message := statusLine(response.StatusCode)
	if response.StatusCode < http.StatusBadRequest {
		message += r.explainRedirect(response)
	} else if len(r.secrets) == 0 { // a server may echo a secret in any encoding, and messages reach logs and mail
		message += excerpt(m, body)
	}
	failure := r.answered(response, nil, message)
	if err == nil {
		failure.Body = r.bestEffort(m, body)
		failure.Excerpt = r.startOf(failure.Body)
	}
	return failure
}

// excerptBytes bounds a [Failure.Excerpt].
const excerptBytes = 500

// startOf masks before it cuts, since a part of a secret would not be recognised. As in a message, it masks short secrets too.
func (r *Request) startOf(body value.Value) string {
	text, isText := body.(string)
	if !isText && body != nil {
		text = string(value.Marshal(body))
	}
	var line []byte
	for word := range strings.FieldsSeq(r.secrets.hide(text)) {
		if len(line) > 0 {
			line = append(line, ' ')
		}
		if line = append(line, word...); len(line) > excerptBytes {
			line = append(line[:excerptBytes], "…"...)
			break
		}
	}
	return strings.ToValidUTF8(string(line), "")
}

func excerpt(m media, body []byte) string {
	if text, err := m.decode(body); err == nil {
		body = text
	}
	words := strings.Fields(strings.ToValidUTF8(string(body[:min(len(body), 64<<10)]), ""))
	if len(words) == 0 {
		return ""
	}
	return fmt.Sprintf(": %.200q", strings.Join(words, " "))
}

func statusLine(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

func (r *Request) broken(err error) *Failure {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	failure := r.fail(0, err, err.Error())
	failure.Network = !errors.Is(err, errRedirectLoop) && !errors.Is(err, errSecretRedirect)
	return failure
}

func (r *Request) answered(response *http.Response, cause error, reason string) *Failure {
	failure := r.fail(response.StatusCode, cause, reason)
	failure.Headers, failure.RetryAfter = r.headersOf(response), RetryAfter(response.Header)
	return failure
}

func (r *Request) fail(status int, cause error, reason string) *Failure {
	return &Failure{Message: r.String() + ": " + r.secrets.hide(reason), Status: status, Cause: cause}
}

var userInfo = regexp.MustCompile(`^(\w+://)[^/]*@`)

// String is the verb and the URL, less any secret or password.
func (r *Request) String() string {
	shown := r.secrets.hide(r.url.String())
	if r.url.User != nil {
		shown = userInfo.ReplaceAllString(shown, "$1"+mask+"@")
	}
	return fmt.Sprintf("%s %.500s", r.verb, shown)
}

// Host is the server that the request goes to.
func (r *Request) Host() string { return r.url.Host }
