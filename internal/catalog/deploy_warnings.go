package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/lang/web"
	"github.com/pollen-flow/pollen/internal/store"
)

// This file finds the ways in which a deployment that can be saved may not do what its author expects.

func (s *Step) warnf(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

// warnOfUnset names each var and secret that the given definitions need and will not find, at the first that needs it.
func (d *deploying) warnOfUnset(ctx context.Context) {
	vars, secrets := d.catalog.Vars(d.who.Owner), d.catalog.Secrets(d.who.Owner)
	checked := map[web.Hole]bool{}
	check := func(step *Step, user *Entry) {
		for _, hole := range holesOf(user) {
			if checked[hole] {
				continue
			}
			checked[hole] = true
			kind, remedy := KindVar, "give it with --vars"
			if hole.IsSecret {
				kind, remedy = KindSecret, "set it with: pollen secret set "+hole.Name
			}
			if d.Get(kind, d.who.Owner, hole.Name) != nil {
				continue
			}
			if _, err := connect.LookUp(ctx, []web.Hole{hole}, secrets, vars); err != nil { // which also tries the admin's environment
				step.warnf("the %s %q uses the %s %s, which is not set; %s", user.Kind, user.Name.Name, kind, hole.Name, remedy)
			}
		}
	}
	for i, entry := range d.entries {
		if !d.reaches(entry.Kind) {
			continue
		}
		check(d.steps[i], entry)
		for _, needed := range entry.needs {
			if connection := d.get(needed.Name); needed.Kind == KindConnection && connection != nil {
				check(d.steps[i], connection)
			}
		}
	}
}

// holesOf lists the vars and secrets without which some part of a definition fails.
func holesOf(entry *Entry) (holes []web.Hole) {
	var secrets []string
	switch spec := entry.Spec.(type) {
	case *connect.Definition:
		holes = spec.Holes()
	case *Topic:
		if spec.Webhook != nil {
			secrets = spec.Webhook.Secrets
		}
	case *Workflow:
		holes, secrets = web.ParseSetting(spec.Notify.Webhook).Holes, spec.Notify.Secrets
		if spec.Flow != nil {
			holes = append(holes, spec.Flow.Holes()...)
		}
		if spec.Served != nil {
			for _, route := range spec.Served.Routes {
				holes = append(holes, route.Auth.Holes()...)
			}
		}
	}
	for _, name := range secrets {
		holes = append(holes, web.Hole{Name: name, IsSecret: true})
	}
	return holes
}

// warnOfResize tells of a workflow whose slots have no effect.
func (d *deploying) warnOfResize(step *Step) {
	w := specOf[*Workflow](d.get(d.nameOf(step)))
	if w != nil && !w.sharesPool && d.size(w.Pool) != w.slots {
		step.warnf("the pool %q stays resized to %d, and the workflow's own size of %d has no effect; end that with: pollen delete pool %[1]q", w.Pool, d.size(w.Pool), w.slots)
	}
}

// versionsSearched bounds how far back warnOfOverwrite looks.
const versionsSearched = 100

// warnOfOverwrite tells of an edit that was made some other way since the definition was last deployed.
func (d *deploying) warnOfOverwrite(read store.Reader, step *Step) error {
	if step.Action != ActionUpdate || step.Entry == nil || step.Diff == "" {
		return nil
	}
	versions, err := read.History(step.Entry.Name, store.Page{Limit: versionsSearched})
	edits := slices.DeleteFunc(versions, func(v *store.Definition) bool { return v.Saved.Change != "" }) // pauses are none
	if slices.IndexFunc(edits, func(v *store.Definition) bool { return v.Saved.Deployed }) > 0 {
		last, by := edits[0], edits[0].Saved.By
		if by == "" {
			by = last.Saved.Actor
		}
		step.warnf("the %s %q was changed after its last deployment, by %s at %s, and this replaces that version %d",
			step.Kind, step.Name, by, last.UpdatedAt.UTC().Format(time.RFC3339), last.Version)
	}
	return err
}
