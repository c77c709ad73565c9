package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

var approvalKind = define(kind{
	name: "approval", key: "approval", doc: "Parks the run until someone answers, and gives {approved, comment, by, person, at}.",
	Traits: Traits{Awaits: true, Request: []string{"message"}, Failure: CodeTimeout}, passive: true, asks: true,
	lacks: func(r *run) string {
		if _, ok := r.opts.Journal.(hostJournal); !ok {
			return needsDurableRun
		}
		return ""
	},
}, compileApproval)

type approvalKeys struct {
	Message   *document.Node `key:"message,required,short" schema:"{type: string}" doc:"What is asked, with #{expression} for values."`
	Approvers []spec.Text    `key:"approvers" doc:"The clients that may answer, in place of the workflow's owner."`
}

// An Approval is what an approval node asks.
type Approval struct {
	Node, Step, Message string
	Approvers           []string
	Timeout             time.Duration // as of [Wait]
}

// Approvers lists the clients that the flow's approval nodes name.
func (f *Flow) Approvers() []Reference { return f.approvers }

// Asks reports whether the flow has an approval node.
func (f *Flow) Asks() bool { return f.asks }

func compileApproval(l *loader, d draft, keys *approvalKeys) {
	l.flow.asks = true
	if listed := d.section.Get("approvers"); listed != nil && len(keys.Approvers) == 0 {
		l.Addf(listed.Position, "approvers lists no client, so nobody could answer; leave it out for the workflow's owner")
	}
	for _, client := range keys.Approvers {
		l.flow.approvers = append(l.flow.approvers, Reference{Kind: "client", Text: client})
	}
	l.checkLongTimeout(d)
	if keys.Message == nil {
		return
	}
	l.Text(keys.Message, "message")
	d.section = &document.Node{Kind: document.Map, Position: d.section.Position, Members: []document.Member{
		{Key: &document.Node{Kind: document.Scalar, Text: "message"}, Value: keys.Message},
	}}
	given := l.readData(d, "message")
	d.prepare = func(ctx context.Context, c *cell) (request, *Error) {
		built, failure := given.build(ctx, c)
		if failure != nil {
			return nil, failure
		}
		message, _ := built.Get("message")
		return &approvalRequest{Approval: Approval{
			Node: d.name, Step: c.step(), Message: value.Text(message), Approvers: spec.Values(keys.Approvers), Timeout: c.shortestTimeout(),
		}}, nil
	}
}

type approvalRequest struct {
	plainRequest
	Approval
}

func (r *approvalRequest) do(ctx context.Context, c *cell) (value.Value, *Error) {
	answer, at, err := c.host().AwaitApproval(r.Approval)
	if errors.Is(err, ErrWaitExpired) {
		return nil, permanentf(CodeTimeout, "nobody answered within %v", r.Timeout)
	} else if err == nil {
		c.noteReady(at)
	}
	return answer, c.hostFailure(ctx, err)
}

func (r *approvalRequest) describe() Call {
	return Call{Intent: "would ask for approval", Request: value.ObjectOf("message", r.Message), Refusal: func(answer value.Value) string {
		fields, _ := answer.(*value.Object)
		if approved, _ := fields.Get("approved"); approved != true && approved != false {
			return "would not give this: an answer has approved, which is true or false"
		}
		return ""
	}}
}

// mocked fills in what a case has left out.
func (*approvalRequest) mocked(result value.Value, failure *Error) (value.Value, *Error) {
	given, isMap := result.(*value.Object)
	if !isMap {
		return result, failure
	}
	answer := value.ObjectOf("approved", false, "comment", "", "by", "admin", "person", "admin", "at", time.Now().UTC().Format(time.RFC3339))
	for key, v := range given.All() {
		answer.Set(key, v)
	}
	return answer, nil
}

// rejectedApproval returns a direct dependency that is an approval and was answered with no, or nil.
func (c *cell) rejectedApproval() *cell {
	for _, needed := range c.scope.plan.slots[c.slot].needs {
		dependency := &c.scope.cells[needed]
		if dependency.state != succeeded || dependency.node.kind.name != "approval" {
			continue
		}
		answer, _ := dependency.result.(*value.Object)
		approved, _ := answer.Get("approved")
		if _, answered := answer.Get("by"); approved == false && answered { // on_error may give a no that nobody said
			return dependency
		}
	}
	return nil
}

// rejection says who has rejected an approval, and why.
func (c *cell) rejection() string {
	answer, _ := c.result.(*value.Object)
	field := func(name string) string {
		v, _ := answer.Get(name)
		text, _ := v.(string)
		return text
	}
	said := fmt.Sprintf("%s rejected the approval %q", cmp.Or(field("person"), field("by")), c.node.name)
	if comment := field("comment"); comment != "" {
		said += fmt.Sprintf(": %.200q", comment)
	}
	return said
}
