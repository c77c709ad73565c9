package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"

	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/lang/web"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

func webKind(scheme, doc string) *kind {
	return define(kind{name: "web", key: scheme, doc: doc, Traits: Traits{Outbound: true, Request: []string{"verb", "url", "headers", "body"}, Failure: CodeHTTP}}, compileWeb)
}

// The fields of webKeys that [web.Source] has too stay as they were written, since any text in them may hold placeholders.
type webKeys struct {
	Connection spec.Text      `key:"connection" refers:"connection" doc:"The connection that has the server's address, credentials and rate."`
	URL        *document.Node `key:"url" schema:"{type: [string, number, boolean]}" doc:"The address, with #{expression} for values. The scheme may be left out. With a connection, a path under its address."`
	Verb       *document.Node `key:"verb" schema:"{type: string, examples: [get, post, put, patch, delete]}" doc:"The HTTP method; get by default."`
	Header     *document.Node `key:"header" schema:"{type: object}" doc:"The request's headers. #{secret.NAME} inserts a secret."`
	Headers    *document.Node `key:"headers" schema:"{type: object}" doc:"Another name for header."`
	Query      *document.Node `key:"query" schema:"{type: object}" doc:"The query's fields. A list repeats its name."`
	Data       *document.Node `key:"data" doc:"The body. A map or list is sent as JSON, unless the Content-Type is that of a form."`
	Encoding   *document.Node `key:"encoding" schema:"{type: string, pattern: '^[bB][aA][sS][eE]64$|#[{]', examples: [base64]}" doc:"With base64, data is decoded and sent as bytes."`
	Format     *document.Node `key:"format" schema:"{type: string, pattern: '^([jJ][sS][oO][nN]|[rR][aA][wW]|[tT][eE][xX][tT]|[bB][aA][sS][eE]64|[rR][eE][sS][pP][oO][nN][sS][eE]|[rR][eE][sS][pP][oO][nN][sS][eE]-[bB][aA][sS][eE]64)$|#[{]', examples: [json, raw, text, base64, response, response-base64]}" doc:"How to read the answer. By default its type decides; response gives {status, headers, body} for any status."`
}

// Schema implements [spec.Constrained].
func (*webKeys) Schema() string { return `{anyOf: [required: [url], required: [connection]]}` }

// Check implements [spec.Checked]. A misspelt key has been reported with the right spelling.
func (k *webKeys) Check(r *spec.Reader, n *document.Node) {
	misspelt := func(m document.Member) bool {
		return !slices.Contains(spec.Keys(k), m.Key.Text) && diag.Nearest(m.Key.Text, []string{"url", "connection"}) != ""
	}
	lacksURL := k.URL.IsNull() || k.URL.Kind == document.Scalar && k.URL.Text == ""
	if lacksURL && k.Connection.Value == "" && !slices.ContainsFunc(n.Members, misspelt) {
		r.Addf(n.Position, `a web node needs the key "url", or a connection`)
	}
}

// webNodeKeys are the keys of a web node that stand beside its http or https.
type webNodeKeys struct {
	Header  *document.Node `key:"header" schema:"{type: object}" doc:"A web node's headers. #{secret.NAME} inserts a secret."`
	Headers *document.Node `key:"headers" schema:"{type: object}" doc:"Another name for header."`
}

// checkKind refuses the keys on a node of another kind.
func (k *webNodeKeys) checkKind(l *loader, n *node) {
	if header := cmp.Or(k.Header, k.Headers); header != nil && n.kind.name != "web" {
		l.Addf(header.Position, "a header belongs in a web node, and %q is a %s node", n.name, n.kind.name)
	}
}

type webWork struct {
	template   *web.Template
	inputs     []input // for each placeholder
	connection string  // or ""
}

func compileWeb(l *loader, d draft, keys *webKeys) {
	// YAML would cut some text short, or turn it into another value.
	for _, text := range []*document.Node{d.keys.Header, d.keys.Headers, keys.URL, keys.Verb, keys.Header, keys.Headers, keys.Query, keys.Encoding, keys.Format} {
		l.CheckText(text)
	}
	if keys.Data.IsNull() {
		l.CheckText(keys.Data)
	} else {
		l.CheckData(keys.Data)
	}
	template := web.Read(d.kind.key, d.section, web.Source{
		URL: keys.URL, Verb: keys.Verb, Header: keys.Header, Headers: keys.Headers, Query: keys.Query,
		Data: keys.Data, Encoding: keys.Encoding, Format: keys.Format, HasBase: keys.Connection.Value != "",
	}, []*document.Node{d.keys.Header, d.keys.Headers}, &l.Checker)
	d.prepare = (&webWork{template, l.readPlaceholders(template, d), keys.Connection.Value}).prepare
}

type webRequest struct {
	*web.Request
	work *webWork

	// These are set for a node with a connection.
	endpoint      *Endpoint // that the request was built for
	authorization string    // the last that its Token gave
}

func (r *webRequest) do(ctx context.Context, c *cell) (value.Value, *Error) {
	run := c.scope.run
	if until := run.journal.restsUntil(server{c.node, r.Host()}); !until.IsZero() {
		return nil, c.parkUntil(until, PauseServer)
	}
	if r.endpoint != nil {
		r.spool(c) // it may have to wait for its turn
		return r.sendThrough(ctx, c)
	}
	return r.send(ctx, c, run.opts.Client)
}

// spool gives back the node's memory, unless a large body must stay in it.
func (r *webRequest) spool(c *cell) {
	if r.Spool(c.memory) {
		c.memory.Close()
	}
}

func (r *webRequest) send(ctx context.Context, c *cell, client *http.Client) (value.Value, *Error) {
	r.spool(c)
	if key := c.idempotencyKey(); key != "" {
		r.SetDefaultHeader("Idempotency-Key", key)
	}
	var written *atomic.Int32
	if c.node.undo != nil {
		written = new(atomic.Int32)
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { written.Add(1) }})
	}
	result, failure := r.Send(ctx, client, c.memory)
	// When a kept connection breaks, the transport sends again by itself. The outcome then says nothing of the first request.
	if written != nil && (written.Load() > 1 || written.Load() == 1 && failure != nil && failure.Network) {
		c.inDoubt = true
	}
	if failure != nil {
		return nil, callFailure(failure)
	}
	return r.judge(result)
}

// judge lets a status be retried with format: response as it would be without. The last response is still the result.
func (r *webRequest) judge(result value.Value) (value.Value, *Error) {
	rejection := r.Rejection(result)
	if rejection == nil {
		return result, nil
	}
	failure := callFailure(rejection)
	failure.response = result
	return nil, failure
}

func (r *webRequest) describe() Call {
	described := r.Describe()
	verb, _ := described.Get("verb")
	url, _ := described.Get("url")
	return Call{Request: described, Intent: fmt.Sprintf("would call %s %s", verb, url)}
}

func (r *webRequest) mocked(result value.Value, failure *Error) (value.Value, *Error) {
	switch {
	case failure == nil:
		return r.judge(result)
	case failure.Status != 0 && r.WantsResponse():
		return r.judge(web.Response(failure.Status, failure.Headers, failure.Body))
	}
	return nil, failure
}

func (r *webRequest) end(c *cell, failure *Error) {
	r.Close()
	if failure != nil && failure.class == parked && failure.RetryAfter > 0 {
		c.scope.run.journal.rest(server{c.node, r.Host()}, failure.RetryAfter)
	}
}

func (w *webWork) prepare(ctx context.Context, c *cell) (request, *Error) {
	endpoint, failure := c.findEndpoint(ctx, w.connection)
	if failure != nil {
		return nil, failure
	}
	r := &webRequest{work: w}
	if failure := r.build(ctx, c, endpoint); failure != nil {
		return nil, failure
	}
	return r, nil
}

// build fills in the request, in place of any that it has. endpoint is nil for a node without a connection.
func (r *webRequest) build(ctx context.Context, c *cell, endpoint *Endpoint) *Error {
	w := r.work
	inserts, failure := c.fill(ctx, w.template.Placeholders, w.inputs)
	if failure != nil {
		return failure
	}
	if c.memory != nil {
		// The request may hold what is inserted several times over, but only until it is spooled.
		const copies = 3
		size := 0
		for _, insert := range inserts {
			size += copies * min(memory.SizeOf(insert.Value), c.scope.run.flow.limits.ValueBytes)
		}
		if err := c.memory.Hold(ctx, size); err != nil {
			return memoryFailure(err)
		}
	}
	limits := &c.scope.run.flow.limits
	var base *Base
	if endpoint != nil {
		base = &endpoint.Base
	}
	built, err := w.template.Build(base, inserts, web.Limits{Bytes: limits.ValueBytes, Nesting: limits.Nesting})
	if err != nil {
		return failureOf(CodeScript, err, Problem{Position: c.node.position, Message: err.Error()}.String())
	}
	if r.Request != nil {
		r.Close()
	}
	r.Request, r.endpoint = built, endpoint
	return nil
}

func (r *run) secret(ctx context.Context, name string) (value.Value, *Error) {
	if r.opts.Secret == nil {
		return nil, permanentf(CodeScript, "secret %q: this run has no secrets", name)
	}
	text, err := r.opts.Secret(ctx, name)
	if err != nil {
		return nil, &Error{Code: CodeScript, Message: fmt.Sprintf("secret %q: %v", name, err), cause: err, class: permanent}
	}
	return text, nil
}

// callFailure is the one place that decides which failed calls are recoverable.
func callFailure(call *web.Failure) *Error {
	failure := failureOf(CodeHTTP, concealed{call.Cause}, call.Message)
	failure.Status, failure.Headers, failure.Body, failure.RetryAfter = call.Status, call.Headers, call.Body, call.RetryAfter
	failure.Excerpt = call.Excerpt
	switch {
	case errors.Is(call.Cause, ErrRefused):
		failure.class = permanent
	case call.Network:
		failure.Recoverable = true
		if network, ok := errors.AsType[net.Error](call.Cause); ok && network.Timeout() {
			failure.Code = CodeTimeout
		}
	default:
		failure.Recoverable = web.IsPassing(call.Status)
	}
	failure.fromWeb = failure.Recoverable
	return failure
}

// concealed answers [errors.Is] for a cause whose text may show a secret.
type concealed struct{ cause error }

func (concealed) Error() string          { return "the call failed" }
func (c concealed) Is(target error) bool { return errors.Is(c.cause, target) }
