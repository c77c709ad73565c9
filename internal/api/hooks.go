package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/auth/signature"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/intake"
)

// hookSender is who the backlog limit takes a webhook's sender for. No client can have this id.
const hookSender = "/hooks"

// hookRoute is only for the OpenAPI document. The table would ask for a token on its other methods.
var hookRoute = route{method: "POST", path: "/hooks/{topic}", right: anyone, doc: doc{
	summary: "Take a signed webhook, as the topic's webhook key describes it", body: map[string]any{}, lines: true, reply: Accepted{},
}}

// hooks serves /hooks/, which faces strangers.
type hooks struct {
	*server
	doorman  *doorman
	refusals refusals
}

// mountHooks takes every path and method under /hooks/, so that none of them looks at a Pollen token.
func (s *server) mountHooks(mux *http.ServeMux) {
	s.hooks = &hooks{server: s, doorman: newDoorman(s.Proxies)}
	mux.Handle("/hooks/", s.serve(route{right: anyone, doc: doc{anyQuery: true}, handle: s.hooks.handle}))
}

func (h *hooks) handle(r *request) error {
	r.w.Header().Set("X-Content-Type-Options", "nosniff")
	topic := h.find(r.Context(), strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/hooks/"), "/"))
	if topic == nil {
		h.doorman.holdBack(r, 0)
		return refusal.NotFound.Errorf("there is no webhook at this address")
	}
	secrets, _ := h.catalog.SigningSecrets(r.Context(), auth.Admin, topic.Webhook.Secrets) // the topic's warnings name those that are missing
	if handshake(r, topic.Webhook, secrets) {
		h.doorman.holdBack(r, 0)
		return nil
	}
	// A handshake that gets here has a wrong token, and is refused for that.
	if r.Method != http.MethodPost && (r.Method != http.MethodOptions || topic.Webhook.Name != signature.Token) {
		r.w.Header().Set("Allow", http.MethodPost)
		h.doorman.holdBack(r, 0)
		return refusal.WrongMethod.Errorf("this route takes POST")
	}
	unproven := h.doorman.watch(r, intake.FormBytes(h.Limits.EventBytes))
	body, err := h.verify(r, topic, secrets, unproven)
	if unproven.leave(); err != nil {
		err = h.refuse(r, topic, err)
		h.doorman.holdBack(r, unproven.size)
		return err
	}
	if err := h.accept(r, topic, body); err != nil {
		return h.refuse(r, topic, err)
	}
	return nil
}

// find returns a topic that has a webhook, or nil.
func (h *hooks) find(ctx context.Context, name string) *catalog.Topic {
	topic := h.catalog.Topic(name)
	if (topic == nil || topic.Webhook == nil) && h.doorman.mayAskTheStore() { // another instance may have just saved it
		_ = h.catalog.Refresh(ctx) // or else its poll will
		topic = h.catalog.Topic(name)
	}
	if topic == nil || topic.Webhook == nil {
		return nil
	}
	return topic
}

// verify returns the body, as it was sent, if that is signed. It returns nil without reading it if a token vouches for it.
func (h *hooks) verify(r *request, topic *catalog.Topic, secrets []string, body *unprovenBody) ([]byte, error) {
	check, err := topic.Webhook.Begin(r.Request, secrets, time.Now())
	if check == nil {
		return nil, err
	}
	// The verdict comes in place of the body's end, so a forgery never waits for the memory budget or takes any of it.
	return r.readFrom(io.MultiReader(io.TeeReader(body, check), verdict{check}), r.ContentLength, h.largestPost(), "batch", eventsCost)
}

// A verdict is an empty reader, which fails if the signature is wrong.
type verdict struct{ check *signature.Check }

func (v verdict) Read([]byte) (int, error) {
	if err := v.check.Verdict(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

// accept stores the events of a request whose sender is proven.
func (h *hooks) accept(r *request, topic *catalog.Topic, body []byte) (err error) {
	if !topic.Webhook.MaySendCloudEvents() { // headers are not signed, and these would make up the fields of a copied request
		maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Ce-") })
	}
	if body == nil {
		body, err = h.readPosted(r, topic, r.Body, 0)
	} else if r.isEncoded() {
		body, err = h.readPosted(r, topic, bytes.NewReader(body), len(body))
	}
	if err != nil {
		return err
	}
	posted, err := h.eventsIn(r, topic, body)
	if err != nil {
		return err
	}
	if len(topic.Webhook.IDHeaders) > 0 { // the content type is not signed, so it must not decide whether the sender's id gets a number
		posted.isBatch = len(posted.events) > 1
	}
	isSlack := topic.Webhook.Name == signature.Slack
	if isSlack && len(posted.events) == 1 && topic.Format == catalog.FormatJSON {
		if answered, err := answerSlack(r, posted.events[0]); answered {
			return err
		}
		posted.events[0] = withoutSlackToken(posted.events[0])
	}
	if err := h.ingest(r, hookSender, topic, posted); err != nil {
		return err
	}
	if isSlack { // it would show a body to whoever typed the command
		r.w.WriteHeader(http.StatusOK)
		return nil
	}
	return r.reply(http.StatusOK, Accepted{len(posted.events)}) // some senders take no other status
}

// hookReasons are the labels under which refusals other than a [signature.Fault] are counted.
var hookReasons = map[refusal.Kind]string{
	refusal.Invalid: "invalid_event", refusal.Malformed: "invalid_event", refusal.Unsupported: "invalid_event",
	refusal.TooLarge: "too_large", refusal.TooSlow: "too_slow", refusal.Busy: "busy",
}

// refuse counts a refusal, and returns what the sender may know of it.
func (h *hooks) refuse(r *request, topic *catalog.Topic, err error) error {
	if fault, ok := errors.AsType[signature.Fault](err); ok {
		if h.count(topic, string(fault)) && fault == signature.NoSecret {
			h.log.Warn(h.catalog.WebhookWarning(r.Context(), topic), "topic", topic.Name.Name)
		}
		if topic.Webhook.Name == signature.Token { // some senders give their password only when asked
			r.w.Header().Set("WWW-Authenticate", `Basic realm="webhook"`)
		}
		return refusal.Unauthenticated.Errorf("the signature or token is missing or wrong; the topic's owner sees why under refused")
	}
	if reason, known := hookReasons[refusal.KindOf(err)]; known {
		h.count(topic, reason)
		return err
	}
	// The rest is about the service, and may name its brokers or its files.
	if !errors.Is(err, context.Canceled) && h.count(topic, "unavailable") {
		h.log.Error("cannot take a webhook", "topic", topic.Name.Name, "error", err)
	}
	return refusal.Unavailable.Errorf("the service cannot take this now; send it again")
}

// count reports whether the refusal is worth a line in the log.
func (h *hooks) count(topic *catalog.Topic, reason string) (isNews bool) {
	h.Telemetry.HooksRefused.WithLabelValues(topic.Name.Name, reason).Inc()
	return h.refusals.add(topic, reason)
}
