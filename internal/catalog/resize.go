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

func unresizedPool(pool string) *Entry {
	return &Entry{Definition: &store.Definition{Name: resizeName(pool), Source: []byte(unresized)}}
}

// ResizePool sets the size of a workflow's own pool, which the draft names, and returns the pool.
func (c *Catalog) ResizePool(ctx context.Context, who auth.Caller, draft Draft) (*Entry, error) {
	draft.Kind = kindResize
	resize, err := c.compile(draft, resizeName(draft.Name).Owner)
	if err != nil {
		return nil, err
	}
	resize.endsPause = specOf[*Pool](resize).Slots > 0
	return c.revise(ctx, who, adminName(KindPool, draft.Name), draft.If, func(p *Plan, _ *Entry) error {
		p.add(resize)
		return nil
	})
}

// ResetPool returns a workflow's own pool to the size that the workflow gives it.
func (c *Catalog) ResetPool(ctx context.Context, who auth.Caller, pool string, only Precondition) error {
	_, err := c.revise(ctx, who, adminName(KindPool, pool), only, func(p *Plan, current *Entry) error {
		if reset := unresizedPool(pool); current != nil {
			reset.endsPause = true
			p.add(reset)
		}
		return nil
	})
	return err
}

// resizedPool describes a workflow's own pool as one version of its resize has left it.
func (v View) resizedPool(resize *Entry) *Entry {
	name := resize.Name.Name
	pool := undefinedPool(name, resize.Revision, cmp.Or(specOf[*Pool](resize), &Pool{Slots: v.definedSize(name)}))
	pool.Version, pool.CreatedAt, pool.UpdatedAt, pool.Carried = resize.Version, resize.CreatedAt, resize.UpdatedAt, resize.Carried
	return pool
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
	s.record.Kind, s.record.Version = KindPool, 0
	switch pool := specOf[*Pool](entry); {
	case entry.Saved.Change != "": // a pause, or its end
	case pool != nil:
		s.record.Outcome, s.record.Reason = "resized", fmt.Sprint("slots: ", pool.Slots)
	default:
		s.record.Outcome = "reset"
	}
	return nil
}
