package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/decide/gate"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

var ruleKind = &Kind{
	Name: KindRule, Doc: "Acts on the events of a topic that match it.", Keys: new(ruleKeys),
	Route: "/v1/rules", Folder: "rules", Signs: []string{"match", "topic", "put_workflow"}, nameKey: "name", names: anyName,
	compile: compileRule, keepsBroken: turnsOffBroken, excused: turnsOff, admit: admitRule, save: saveRule, follow: followRule, show: showRule,
}

type ruleKeys struct {
	Name   string      `key:"name" doc:"By default the file's name, without its extension."`
	Topic  spec.Text   `key:"topic,required" unless:"join" refers:"topic" doc:"Where the events arrive. Only a join whose parts all name theirs can do without."`
	Match  *pql.Rule   `key:"match,required" unless:"join" advice:"; match: true takes every event" doc:"A PQL condition, such as type = \"donut\" AND ppu > 0.5. Only a join can do without."`
	Action Action      `key:"action,filled"`
	Gate   gate.Choice `key:"gate"`
	retryKeys
	Enabled   bool   `key:"enabled" default:"true" doc:"False turns the rule off."`
	Paused    bool   `key:"paused" doc:"True keeps the rule's matches, to act on them in order once it is resumed."`
	State     string `key:"state,reported" doc:"enabled, paused, disabled, aside, or broken if it cannot act as it is written. Then error says why."`
	Queued    int64  `key:"queued,reported" doc:"The matches that it keeps, as while it is paused."`
	NextDue   string `key:"next_due,reported" doc:"While it holds events: when the first of them may be due."`
	Aside     bool   `key:"aside,reported" doc:"It is not tried on events, since it kept reaching the work limit."`
	Unindexed string `key:"unindexed,reported" doc:"Why its condition is tried on every event, and what would help."`
	commonKeys
}

// Schema implements [spec.Constrained].
func (*ruleKeys) Schema() string { return `{anyOf: [required: [topic, match], required: [join]]}` }

// A Rule acts on the events of a topic that match it.
type Rule struct {
	*store.Definition
	// Topic and Match are those of one of its Ears.
	Topic           string
	Match           *pql.Rule
	Enabled, Paused bool
	Gate            gate.Choice
	Retry           Retry
	Action
	// Ears has the rule once for each topic that it hears, starting with itself. Only a join has more than one.
	Ears []*Rule

	tenure *tenure
	aside  *atomic.Bool
}

// ID names the rule in the store. It is not always its name: see rename.go.
func (r *Rule) ID() store.RuleID { return r.RuleID() }

// Rule returns the current rule that has a name, or else the one that had it before it was renamed, or nil.
func (v View) Rule(owner, name string) *Rule {
	if entry := v.Get(KindRule, owner, name); entry != nil {
		return specOf[*Rule](entry)
	}
	return specOf[*Rule](v.ruleOnceNamed(owner, name))
}

// Unindexed is [pql.Rule.Unindexed] for the first of the rule's topics on which that says something.
func (r *Rule) Unindexed() (why string) {
	for _, ear := range r.Ears {
		why = cmp.Or(why, ear.Match.Unindexed())
	}
	return why
}

// LatestDueOf is the time by which all is due that the gate of an earlier version knows, or zero if there is no such limit.
func (r *Rule) LatestDueOf(earlier *Rule) time.Time {
	if r != nil && earlier != nil && earlier.Revision < r.Revision {
		if grace, limited := r.Gate.Grace(earlier.Gate); limited {
			return r.UpdatedAt.Add(grace)
		}
	}
	return time.Time{}
}

func compileRule(in *compiler) any {
	var keys ruleKeys
	in.refuseStrayKeys()
	if in.readKeys(&keys); keys.Action.Run != nil {
		keys.Action.Run.Owner = cmp.Or(keys.Action.Run.Owner, in.entry.Owner)
	}
	if keys.Action.Run != nil {
		keys.Action.Run.checkEvents(keys.Gate, &in.Problems)
	}
	keys.Gate.Fit(keys.Topic.Value)
	return keys.withEars(in, Rule{
		Definition: in.entry.Definition, Enabled: keys.Enabled, Paused: keys.Paused,
		Gate: keys.Gate, Retry: keys.retry(), Action: keys.Action, aside: new(atomic.Bool),
	})
}

// refuseStrayKeys is for those of a workflow, and for a gate without settings, which would otherwise count as none.
func (in *compiler) refuseStrayKeys() {
	for _, row := range gate.Table {
		if row.Key != "window" { // which the first release has let users leave blank
			in.RefuseBlank(in.root.Get(row.Key), row.Key)
		}
	}
	for _, key := range []string{"concurrency", "throttle", "slots"} {
		if n := in.root.Get(key); n != nil {
			in.Addf(n.Position, "%s is a key of the workflow that the rule runs", key)
		}
	}
}

func admitRule(a *admission) {
	rule := specOf[*Rule](a.entry)
	// A disabled rule of a project need not fit, because a project that a running service has accepted must also start on an empty store.
	if rule.Run == nil || !rule.Enabled && a.who == projectCaller {
		return
	}
	if workflow := specOf[*Workflow](a.Get(KindWorkflow, rule.Run.Owner, rule.Run.Workflow)); workflow != nil {
		if a.forbidden = a.CheckExposed(auth.As(rule.Owner), workflow, rule.Run.Node); a.forbidden == nil {
			a.problems = append(a.problems, rule.Misfits(workflow)...)
		}
	}
}

func saveRule(s *saving, entry *Entry) error {
	owner, name := entry.Owner, entry.Name.Name
	s.out.Add(bus.Rules, bus.Record{
		Key: owner + "/" + name,
		Headers: []bus.Header{
			{Key: bus.HeaderMessageID, Value: bus.NumberedID("revision", entry.Revision, entry.UpdatedAt)},
			{Key: bus.HeaderOwner, Value: owner},
		},
		Value: value.Marshal(value.ObjectOf("type", "rule."+s.record.Outcome, "owner", owner, "rule", name, "version", entry.Version)),
	})
	if entry.renamedTo != "" {
		return nil // its gate and its queue go on under the new name
	}
	old := s.before.RuleOf(entry.RuleID())
	if rule := specOf[*Rule](entry); rule != nil && rule.Enabled {
		if by := rule.LatestDueOf(old); !by.IsZero() {
			return s.tx.HastenGates(rule.ID(), by)
		}
		return nil
	}
	if behind := slices.DeleteFunc(old.Topics(), func(topic string) bool { return s.marks[topic] == nil }); len(behind) > 0 && old.Enabled {
		s.record.Reason = fmt.Sprintf("the events of %s that were not yet decided will not meet the rule", strings.Join(behind, " and "))
	}
	return s.tx.DropGates(entry.RuleID())
}

func followRule(c *Catalog, old, entry *Entry) []string {
	return c.succeed(specOf[*Rule](old), specOf[*Rule](entry))
}

func showRule(entry *Entry, view *value.Object) {
	if rule := specOf[*Rule](entry); rule != nil {
		if view.Set("enabled", rule.Enabled); rule.IsAside() {
			view.Set("aside", true)
			view.Set("error", "it is set aside, since it kept reaching the work limit; see its failure")
		}
		if why := rule.Unindexed(); why != "" {
			view.Set("unindexed", why)
		}
	}
}

// Whatever has become of a rule's rights, its workflow or the limits, its owner can turn it off.
// The checks that this skips are made when the rule is enabled again.

// turnsOff reports whether rule is a disabled version of a current rule, on the same topic and workflow.
func turnsOff(p *Plan, rule *Entry) bool {
	old := p.get(rule.Name)
	return specOf[*Rule](old) != nil && !specOf[*Rule](rule).Enabled &&
		slices.EqualFunc(old.needs, rule.needs, func(a, b reference) bool { return a.Name == b.Name })
}

// turnsOffBroken reports whether the draft, which does not compile, differs from a stored rule
// that no longer compiles only in being disabled.
func turnsOffBroken(in *compiler) bool {
	old, enabled := in.catalog.get(in.entry.Name), in.root.Get("enabled")
	if enabled == nil || enabled.Value() != false || old == nil || old.Broken == nil || in.draft.Name != old.Name.Name {
		return false
	}
	keys := new(ruleKeys)
	before, after := settingsOf(old.Source, keys), spec.Show(in.root, keys)
	for _, settings := range []*value.Object{before, after} {
		settings.Set("name", nil)
		settings.Set("enabled", nil)
	}
	return value.Equal(before, after) && !slices.ContainsFunc(in.root.Members, func(m document.Member) bool {
		return !slices.ContainsFunc(spec.Fields(keys), func(f spec.Field) bool { return f.Key == m.Key.Text })
	})
}
