package catalog

import (
	"cmp"
	"encoding/binary"
	"net/url"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// DefaultSlots is the size of a workflow's own pool, unless it says otherwise.
const DefaultSlots = 16

var poolKind = &Kind{
	Name: KindPool, Doc: "Bounds how many runs of the workflows that name it are running.", Keys: new(poolKeys),
	Route: "/v1/pools", Access: AdminOnly, Folder: "pools", Signs: []string{"slots"}, nameKey: "name", names: anyName,
	compile: compilePool, admit: admitPool, show: showPool,
}

type poolKeys struct {
	Name         string `key:"name" doc:"By default the file's name, without its extension."`
	Slots        int    `key:"slots,required" doc:"How many may run at once. 0 pauses the pool."`
	Running      int64  `key:"running,reported" doc:"The runs that hold a slot."`
	Queued       int64  `key:"queued,reported" doc:"The runs that wait for a slot."`
	OldestWaitMS int64  `key:"oldest_wait_ms,reported" doc:"How long the first of those has waited."`
	Held         int64  `key:"held,reported" doc:"The runs that wait for their concurrency key or their throttle, and not yet for a slot."`
	DefinedSlots int    `key:"defined_slots,reported" doc:"Set while a workflow's own pool is resized: the size to which DELETE returns it."`
	Paused       bool   `key:"paused,reported" doc:"It has been paused with POST …/pause, and shows no slots meanwhile."`
	ResumesWith  int    `key:"resumes_with,reported" doc:"While it is paused: the size that it gets back."`
	Draining     bool   `key:"draining,reported" doc:"No workflow names it any more, but runs are still in it."`
	stalledKey
	commonKeys
}

// A Pool bounds how many runs of the workflows that name it are running.
type Pool struct {
	Slots    int
	Draining bool // no new run joins it
	// Defined is the size that its workflow gives an own pool which has been resized, or nil.
	Defined *int
}

func compilePool(in *compiler) any {
	var keys poolKeys
	in.readKeys(&keys)
	return &Pool{Slots: keys.Slots}
}

// admitPool only warns, since a pool must be there before the workflow of the same name can move to it.
func admitPool(a *admission) {
	name := store.Name{Kind: KindWorkflow, Owner: auth.Admin, Name: a.entry.Name.Name}
	if workflow := a.upcoming(name); hasOwnPool(workflow) && len(a.usersOf(a.entry.Name)) == 0 {
		a.entry.Warnings.Addf(diag.Position{}, "no workflow names this pool; the workflow %q has its own, which is /v1/pools/%s", name.Name, url.PathEscape(ownPoolName(workflow)))
	}
}

func showPool(entry *Entry, view *value.Object) {
	if pool := specOf[*Pool](entry); pool != nil && pool.Draining {
		view.Set("draining", true)
	} else if pool != nil && pool.Defined != nil {
		view.Set("defined_slots", int64(*pool.Defined))
	}
}

// Slots is how many runs of a pool may be running now.
func (v View) Slots(pool string) int {
	sizer := v.sizerOf(pool)
	if sizer != nil && sizer.Held {
		return 0
	}
	return v.sizeBy(sizer, pool)
}

// sizerOf returns a shared pool's definition or an own pool's resize, or nil.
func (v View) sizerOf(pool string) *Entry { return v.get(storedAs(adminName(KindPool, pool))) }

// isHeld reports whether an operator has paused a pool.
func (v View) isHeld(pool string) bool {
	sizer := v.sizerOf(pool)
	return sizer != nil && sizer.Held
}

// size is Slots, whatever an operator has paused.
func (v View) size(pool string) int { return v.sizeBy(v.sizerOf(pool), pool) }

func (v View) sizeBy(sizer *Entry, pool string) int {
	if sized := specOf[*Pool](sizer); sized != nil {
		return sized.Slots
	}
	if w := v.workflowOf(pool); w != nil {
		return w.slots
	}
	return DefaultSlots
}

// workflowOf returns nil for a shared pool.
func (v View) workflowOf(ownPool string) *Workflow {
	owner, workflow, _ := strings.Cut(ownPool, "/")
	return specOf[*Workflow](v.Get(KindWorkflow, owner, workflow))
}

// definedSize is what its workflow gives an own pool, or 0.
func (v View) definedSize(pool string) int {
	if w := v.workflowOf(pool); w != nil {
		return w.slots
	}
	return 0
}

// A pool that runs use may have no definition. A workflow that names no pool has one of its own, and a
// pool that was deleted or that its workflow has left is draining while runs are still in it. The entries
// here describe those as if they were definitions. busy names the pools that have running or queued runs.

// Pools is [View.Page] for every pool, or with an owner for the own pools of its workflows. The draining ones come last.
func (v View) Pools(owner string, page store.Page, busy []string) []*Entry {
	v = v.Snapshot()
	page.Bytes = 0 // a list that ended early could not be merged with the others
	var pools []*Entry
	if owner == "" {
		pools = v.Page(KindPool, auth.Admin, page)
	}
	for _, workflow := range v.pageWhere(shelf(KindWorkflow, owner), page, hasOwnPool) {
		pools = append(pools, v.ownPool(workflow))
	}
	for _, name := range busy {
		if v.livePool(name) != nil || owner != "" && !strings.HasPrefix(name, owner+"/") {
			continue
		}
		if pool := drainingPool(name); page.Before == 0 || pool.Revision < page.Before {
			pools = append(pools, pool)
		}
	}
	slices.SortFunc(pools, func(a, b *Entry) int { return cmp.Compare(b.Revision, a.Revision) })
	return pools[:min(len(pools), page.Limit)]
}

// FindPool is [View.Find] for every pool.
func (v View) FindPool(name string, busy []string) (*Entry, error) {
	v = v.Snapshot()
	if pool := v.livePool(name); pool != nil {
		return pool, nil
	}
	if slices.Contains(busy, name) {
		return drainingPool(name), nil
	}
	return v.Find(KindPool, auth.Admin, name)
}

// livePool returns a pool that new runs can join, or nil.
func (v View) livePool(name string) *Entry {
	owner, workflow, own := strings.Cut(name, "/")
	if !own {
		return v.Get(KindPool, auth.Admin, name)
	}
	if entry := v.Get(KindWorkflow, owner, workflow); hasOwnPool(entry) {
		return v.ownPool(entry)
	}
	return nil
}

func hasOwnPool(workflow *Entry) bool {
	w := specOf[*Workflow](workflow)
	return w != nil && !w.sharesPool
}

func ownPoolName(workflow *Entry) string { return workflow.Owner + "/" + workflow.Name.Name }

func (v View) ownPool(workflow *Entry) *Entry {
	w := specOf[*Workflow](workflow)
	pool := &Pool{Slots: v.size(w.Pool)}
	entry, resize := undefinedPool(w.Pool, workflow.Revision, pool), v.get(resizeName(w.Pool))
	if specOf[*Pool](resize) != nil {
		pool.Defined = &w.slots
	}
	entry.Held = v.isHeld(w.Pool)
	if entry.shapedBy = workflow.Definition; resize != nil && resize.Revision > workflow.Revision {
		entry.shapedBy = resize.Definition
	}
	return entry
}

// drainingPool has a negative revision that follows from its name, so that a cursor keeps its place while other pools drain.
func drainingPool(name string) *Entry {
	key := store.KeyOf(name)
	return undefinedPool(name, -1-int64(binary.BigEndian.Uint64(key[:])>>1), &Pool{Slots: DefaultSlots, Draining: true})
}

func undefinedPool(name string, revision int64, pool *Pool) *Entry {
	owner, _, own := strings.Cut(name, "/")
	if !own {
		owner = auth.Admin
	}
	return &Entry{Spec: pool, Definition: &store.Definition{
		Name: store.Name{Kind: KindPool, Owner: owner, Name: name}, Revision: revision,
		Source: value.Marshal(value.ObjectOf("slots", pool.Slots)),
	}}
}
