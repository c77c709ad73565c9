package catalog

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// kindResize gives a workflow's own pool another size than the workflow does. It has the pool's name and the workflow's
// owner. It is a definition of its own, so that it makes no version of the workflow, and outlasts a project's reload.
const kindResize = "resize"

var resizeKind = &Kind{
	Name: kindResize, Keys: new(poolKeys), nameKey: "name", names: nameRule{regexp.MustCompile(`/`), "OWNER/WORKFLOW"},
	compile: compileResize, save: auditResize,
}

// unresized is the source of a resize that leaves the size to the workflow. Deleting it would bring back an earlier ETag.
const unresized = "{}"

func compileResize(in *compiler) any {
	if in.draft.stored && string(in.draft.Source) == unresized {
		return nil
	}
	return compilePool(in)
}

// OwnerOfPool returns the owner of the workflow whose own pool has that name. It reports false for a shared pool's name.
func OwnerOfPool(pool string) (owner string, own bool) {
	owner, _, own = strings.Cut(pool, "/")
	return owner, own
}

func resizeName(pool string) store.Name {
	owner, _ := OwnerOfPool(pool)
	return store.Name{Kind: kindResize, Owner: owner, Name: pool}
}

// ResizePool sets the size of a workflow's own pool, which the draft names, and returns the pool.
func (c *Catalog) ResizePool(ctx context.Context, who auth.Caller, draft Draft) (*Entry, error) {
	draft.Kind, who.Owner = kindResize, resizeName(draft.Name).Owner
	entry, err := c.compile(draft, who.Owner)
	if err != nil {
		return nil, err
	}
	return c.resize(ctx, who, entry, draft.If)
}

// ResetPool returns a workflow's own pool to the size that the workflow gives it.
func (c *Catalog) ResetPool(ctx context.Context, who auth.Caller, pool string, only Precondition) error {
	who.Owner = resizeName(pool).Owner
	_, err := c.resize(ctx, who, &Entry{Definition: &store.Definition{Name: resizeName(pool), Source: []byte(unresized)}}, only)
	return err
}

func (c *Catalog) resize(ctx context.Context, who auth.Caller, resize *Entry, only Precondition) (*Entry, error) {
	name := resize.Name.Name
	var planned View
	err := c.change(ctx, who, func(p *Plan) error {
		if err := cmp.Or(only.check(adminName(KindPool, name), p.livePool(name)), p.checkOwnPool(name)); err != nil {
			return err
		}
		if planned = p.View; resize.Spec != nil || p.get(resize.Name) != nil {
			p.add(resize)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return planned.livePool(name), nil
}

func (v View) checkOwnPool(pool string) error {
	owner, name, _ := strings.Cut(pool, "/")
	w, err := v.Workflow(owner, name)
	if refusal.KindOf(err) == refusal.NotFound {
		return refusal.NotFound.Errorf("there is no pool %q, since %s has no workflow %q", pool, owner, name)
	} else if err == nil && w.sharesPool {
		return refusal.Conflict.Errorf("the workflow %q has no pool of its own; it runs in the shared pool %q", name, w.Pool)
	}
	return err
}

func (p *Plan) dropResize(pool string) {
	if name := resizeName(pool); p.get(name) != nil {
		p.add(&Entry{Definition: &store.Definition{Name: name, Deleted: true}})
	}
}

// auditResize files the change under the pool, which is all that users know of.
func auditResize(s *saving, entry *Entry) error {
	s.record.Kind, s.record.Outcome, s.record.Version = KindPool, "reset", 0
	if pool := specOf[*Pool](entry); pool != nil {
		s.record.Outcome, s.record.Reason = "resized", fmt.Sprint("slots: ", pool.Slots)
	}
	return nil
}
