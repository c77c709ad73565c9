package api

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/pollen-flow/pollen/internal/base/memory"
)

// Patience is how long a request may wait, and keep others waiting.
type Patience struct {
	Memory  time.Duration // for the memory budget, before it gets 429
	Sending time.Duration // for the caller to send each further chunk of the body
	Reading time.Duration // for the caller to take each further chunk of the answer
}

// UsualPatience is the service's. A reader gets longer, since its progress shows only when the system's buffers have drained.
var UsualPatience = Patience{Memory: 10 * time.Second, Sending: 15 * time.Second, Reading: time.Minute}

// chunk is how many bytes it takes to renew a deadline. A caller could otherwise keep a connection for ever, a byte at a time.
const chunk = 16 << 10

// Bounded gives each request a share of the budget, and closes the connection of a caller that stalls.
func Bounded(next http.Handler, budget *memory.Budget, patience Patience) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{ResponseWriter: w, control: http.NewResponseController(w), patience: &patience, share: budget.ForRequest(patience.Memory)}
		defer x.close()
		r = r.WithContext(x.share.Into(r.Context()))
		if r.Body != http.NoBody {
			// The deadline also binds the server, which reads the rest of a body that was refused.
			x.body = pacedBody{ReadCloser: r.Body, exchange: x}
			x.body.renew()
			r.Body = &x.body
		}
		next.ServeHTTP(x, r)
		x.share.Close()
		x.finish()
	})
}

// An exchange is the answering side of one request.
type exchange struct {
	http.ResponseWriter
	control  *http.ResponseController
	patience *Patience
	share    *memory.Share
	body     pacedBody

	// A postponed answer.
	status int
	answer *memory.Spool
}

// Unwrap is for [http.ResponseController].
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) Write(data []byte) (written int, err error) {
	for done := false; !done && err == nil; done = written == len(data) {
		x.renew()
		var n int
		n, err = x.ResponseWriter.Write(data[written:min(written+4*chunk, len(data))])
		written += n
	}
	return written, err
}

func (x *exchange) renew() {
	_ = x.control.SetWriteDeadline(time.Now().Add(x.patience.Reading)) // the connection has gone
}

// postpone keeps a large answer until the handler has returned, so that a slow reader holds none of the
// memory that it took to make. If it reports false, the caller must write the answer itself.
func (x *exchange) postpone(status int, body []byte) bool {
	if len(body) <= memory.Small {
		return false
	}
	answer := x.share.Spool()
	if _, err := answer.Write(body); err != nil {
		answer.Close()
		return false
	}
	x.status, x.answer = status, answer
	return true
}

func (x *exchange) finish() {
	if x.answer == nil {
		x.renew() // for what the server has yet to flush
		return
	}
	x.Header().Set("Content-Length", strconv.Itoa(x.answer.Len()))
	x.WriteHeader(x.status)
	_, _ = io.Copy(x, x.answer.Reader()) // the caller has gone
}

func (x *exchange) close() {
	x.share.Close()
	if x.answer != nil {
		x.answer.Close()
	}
}

// A pacedBody fails when its sender stalls.
type pacedBody struct {
	io.ReadCloser
	exchange *exchange
	begun    bool
	fresh    int // bytes since the deadline was set
	ended    bool
}

func (b *pacedBody) renew() {
	b.fresh = 0
	_ = b.exchange.control.SetReadDeadline(time.Now().Add(b.exchange.patience.Sending)) // the connection has gone
}

func (b *pacedBody) Read(buffer []byte) (int, error) {
	// At the body's end the server lifts the deadline. A new one would cancel the request.
	if !b.ended && (!b.begun || b.fresh >= chunk) {
		b.renew()
	}
	n, err := b.ReadCloser.Read(buffer)
	b.begun, b.fresh, b.ended = true, b.fresh+n, b.ended || err != nil
	return n, err
}
