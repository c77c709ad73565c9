package catalog

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
	"unicode"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/ids"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// What becomes of a run whose key is at its concurrency limit, if it does not queue.
const (
	ExcessSkip    = "skip"
	ExcessReplace = "replace"
)

// limitKeys describe what may hold a workflow's runs back, beside their pool.
type limitKeys struct {
	Concurrency *concurrencyKeys `key:"concurrency,valued" doc:"How many runs of one key may be under way at once: a number, or {key, limit, excess}."`
	Throttle    *throttleKeys    `key:"throttle,valued" doc:"How many runs of one key may start in an interval. The others start later."`
}

type concurrencyKeys struct {
	Limit  int      `key:"limit,short" min:"1" default:"1" doc:"A run counts until it ends, through waits, retries and undoing."`
	Key    spec.Key `key:"key,valued" doc:"A PQL expression on the run's parameters, or a list of them. Without it all runs share the limit."`
	Excess string   `key:"excess" words:"queue skip replace" default:"queue" doc:"A run beyond the limit waits (queue), is not started (skip), or cancels the oldest (replace)."`
}

// Check implements [spec.Checked].
func (*concurrencyKeys) Check(r *spec.Reader, n *document.Node) {
	if _, isText := n.Value().(string); isText && n.Kind == document.Scalar && unicode.IsLetter([]rune(n.Text + " ")[0]) {
		r.Addf(n.Position, "for one run at a time of each %s, write concurrency: {key: %[1]s}", n.Text)
	}
}

type throttleKeys struct {
	Limit int       `key:"limit,required" min:"1" doc:"How many may start in any span of every."`
	Every spec.Span `key:"every,required" doc:"The interval, with a unit."`
	Key   spec.Key  `key:"key,valued" doc:"A PQL expression on the run's parameters, or a list of them. Without it all runs share the limit."`
}

// compileLimits needs the workflow's parameters.
func (in *compiler) compileLimits(w *Workflow, keys limitKeys) {
	if c := keys.Concurrency; c != nil {
		w.Bounds.AtOnce, w.Bounds.Excess, w.laneKey = c.Limit, c.Excess, c.Key.Expr
		in.checkLimitKey(w, "concurrency", w.laneKey)
	}
	if t := keys.Throttle; t != nil {
		w.Bounds.Starts, w.Bounds.EveryMillis, w.throttleKey = t.Limit, t.Every.Milliseconds(), t.Key.Expr
		in.checkLimitKey(w, "throttle", w.throttleKey)
	}
}

func (in *compiler) checkLimitKey(w *Workflow, what string, key *pql.Expr) {
	if key == nil {
		return
	}
	var declared []string
	for _, param := range w.params {
		if declared = append(declared, param.Name); param.Name == key.String() && (param.Type == "list" || param.Type == "map") {
			in.Addf(in.root.Get(what).Get("key").Position, "the key of %s must be text, a number or a bool, but the parameter %q is a %s", what, param.Name, param.Type)
		}
	}
	for _, name := range key.Fields() {
		if !slices.Contains(declared, name) && !w.takesUndeclared("", name) {
			in.Addf(in.root.Get(what).Get("key").Position, "the key of %s is computed from the run's parameters, and the workflow has none named %q%s",
				what, name, diag.Suggest(name, declared))
		}
	}
}

// LimitsOf returns those that a run with checked parameters has to pass, or nil if it has none. now is the time of its cause.
// An error is a [*flow.Error].
func (w *Workflow) LimitsOf(node string, params *value.Object, now time.Time) (*store.Limits, error) {
	if w.Bounds == (store.Bounds{}) {
		return nil, nil
	}
	params = params.Clone()
	for _, param := range w.params {
		if _, given := params.Get(param.Name); !given && param.Default != nil {
			params.Set(param.Name, param.Default)
		}
	}
	name := func(what string, bound int, key *pql.Expr, of func(owner, workflow, key string) store.Limit) (store.Limit, error) {
		if bound == 0 || key != nil && w.DAG != nil && node != "" { // a run that clears a task has no conf to compute a key from
			return "", nil
		}
		text, err := limitName(key, params, now)
		if err != nil {
			return "", &flow.Error{Code: flow.CodeParams, Message: fmt.Sprintf("the %s key %s: %v", what, key, err)}
		}
		return of(w.Owner, w.Name.Name, text), nil
	}
	lane, laneErr := name("concurrency", w.Bounds.AtOnce, w.laneKey, store.LaneOf)
	throttle, throttleErr := name("throttle", w.Bounds.Starts, w.throttleKey, store.ThrottleOf)
	if err := cmp.Or(laneErr, throttleErr); err != nil {
		return nil, err
	}
	return &store.Limits{Lane: lane, Throttle: throttle, Bounds: w.Bounds}, nil
}

// limitName is a key's value as people read it. As with message ids, 1, 1.0 and "1" are the same.
func limitName(key *pql.Expr, params *value.Object, now time.Time) (string, error) {
	if key == nil {
		return "", nil
	}
	_, parts, err := EvalKey(key, params, now, false)
	if err != nil {
		return "", err
	}
	texts := make([]value.Value, len(parts))
	for i, part := range parts {
		texts[i] = cmp.Or(ids.Text(part), value.Text(part))
	}
	var whole value.Value = texts
	if len(texts) == 1 {
		whole = texts[0]
	}
	const mostShown = 100 // since the key is in several indexes
	text := string(value.Marshal(whole))
	if len(text) > mostShown {
		digest := store.KeyOf(text)
		text = fmt.Sprintf("%.40s…%s", text, hex.EncodeToString(digest[:]))
	}
	return text, nil
}

// catchUpTime is ample for every instance to have learnt of a change.
const catchUpTime = 2 * time.Second

// reviewLimits has the runs that a workflow's limits hold looked at again, if its bounds change. The
// second look is for those that an instance has held back by the old bounds in the meantime.
func (s *saving) reviewLimits(entry *Entry) error {
	boundsOf := func(e *Entry) (bounds store.Bounds) {
		if w := specOf[*Workflow](e); w != nil {
			bounds = w.Bounds
		}
		return bounds
	}
	// A new workflow may inherit the runs of a deleted one, and a broken one has not said what its bounds are.
	if old := s.before.get(entry.Name); old != nil && old.Broken == nil && boundsOf(old) == boundsOf(entry) {
		return nil
	}
	all := store.LimitsOf(entry.Owner, entry.Name.Name)
	if holds, err := s.tx.HoldsAny(all); err != nil || !holds && boundsOf(s.before.get(entry.Name)) == (store.Bounds{}) {
		return err
	}
	return s.tx.AddReviews(&store.Review{DueAt: s.tx.Now, Name: all}, &store.Review{DueAt: s.tx.Now.Add(catchUpTime), Name: all})
}
