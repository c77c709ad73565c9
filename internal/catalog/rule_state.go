package catalog

import (
	"errors"
	"fmt"

	"github.com/pollen-flow/pollen/internal/auth"
)

// The states of a rule.
const (
	RuleEnabled  = "enabled"
	RulePaused   = "paused"
	RuleDisabled = "disabled"
	RuleBroken   = "broken" // it no longer compiles or fits its workflow, or its owner has lost a right
	RuleAside    = "aside"
)

// StateOf says what a rule does with its next match. why is set if the rule is broken by something other than its own text.
func (v View) StateOf(entry *Entry) (state string, why error) {
	if rule := specOf[*Rule](entry); rule != nil {
		return v.StateOfRule(rule)
	}
	if enabled, _ := entry.Settings().Get("enabled"); enabled == false {
		return RuleDisabled, nil
	}
	return RuleBroken, nil
}

// StateOfRule is [View.StateOf] for a rule that compiles.
func (v View) StateOfRule(rule *Rule) (state string, why error) {
	switch {
	case !rule.Enabled:
		return RuleDisabled, nil
	case rule.IsAside():
		return RuleAside, nil
	}
	if why = v.Snapshot().obstacleTo(rule); why != nil {
		return RuleBroken, why
	}
	if rule.Paused {
		return RulePaused, nil
	}
	return RuleEnabled, nil
}

// obstacleTo repeats the checks of adding a rule, which later changes to other definitions may have undone.
func (v View) obstacleTo(rule *Rule) error {
	for _, topic := range rule.Topics() {
		if !v.MayListen(rule.Owner, topic) {
			return fmt.Errorf("%s may no longer read the topic %q", rule.Owner, topic)
		}
	}
	run, owner := rule.Run, auth.As(rule.Owner)
	if run == nil {
		return nil
	}
	if !v.May(owner, auth.Trigger, auth.Tenant(run.Owner)) {
		return fmt.Errorf("%s has no grant to trigger the workflows of %s", rule.Owner, run.Owner)
	}
	workflow, err := v.WorkflowFor(owner, run.Owner, run.Workflow)
	if err == nil {
		err = v.CheckExposed(owner, workflow, run.Node)
	}
	if err != nil {
		return err
	}
	if misfits := rule.Misfits(workflow); len(misfits) > 0 {
		return errors.New(misfits[0].Message)
	}
	return nil
}
