package flow

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// Facts are what nodes can read of their run, under the name run.
type Facts struct {
	ID           string // by default a random one
	Workflow     string // by default the flow's name
	Rule         string
	MessageID    string
	ScheduledFor time.Time
}

var factNames = []string{"id", "workflow", "rule", "message_id", "scheduled_for", "key", "undone_key"}

const requestVariable = "request"

// builtIn looks up run and request, which every node sees unless its flow has its own of that name.
func (c *cell) builtIn(name string) (value.Value, origin) {
	switch run := c.scope.run; {
	case name != "run" && (name != requestVariable || run.flow.requestInLib) || run.flow.byName[name] != nil:
		return nil, nowhere
	case name == "run":
		return c.facts(), aBuiltIn
	case run.opts.Request == nil:
		return nil, aBuiltIn
	default:
		return run.opts.Request, aBuiltIn
	}
}

func (c *cell) facts() value.Value {
	run := c.scope.run
	facts := &run.opts.Facts
	v := value.ObjectOf("id", run.id(), "workflow", nil, "rule", nil, "message_id", nil, "scheduled_for", nil, "key", c.key())
	for key, text := range map[string]string{"workflow": cmp.Or(facts.Workflow, run.flow.name), "rule": facts.Rule, "message_id": facts.MessageID} {
		if text != "" {
			v.Set(key, text)
		}
	}
	for s := c.scope; s.fork != nil; s = s.fork.scope {
		if s.index == ofUndo {
			v.Set("undone_key", s.fork.key())
		}
	}
	if !facts.ScheduledFor.IsZero() {
		v.Set("scheduled_for", facts.ScheduledFor.UTC().Format(time.RFC3339))
	}
	return v
}

// id makes one up only for a run that asks, since most in memory never do.
func (r *run) id() string {
	if given := cmp.Or(r.opts.Facts.ID, r.opts.RunID); given != "" {
		return given
	}
	if r.madeUpID.Load() == nil {
		r.madeUpID.CompareAndSwap(nil, new(rand.Text()))
	}
	return *r.madeUpID.Load()
}

// key is the same on every attempt of this step, and differs from that of any other.
func (c *cell) key() string {
	run := c.scope.run
	digest := sha256.Sum256([]byte(cmp.Or(run.opts.RunID, run.id()) + "\x00" + c.step()))
	return hex.EncodeToString(digest[:16])
}

// idempotencyKey is the key of a call that may be repeated, as a durable run and undoing do. Other calls have none.
func (c *cell) idempotencyKey() string {
	if run := c.scope.run; run.opts.Journal != nil && run.opts.RunID != "" || run.opts.Journal == nil && run.root.plan.undoes {
		return c.key()
	}
	return ""
}
