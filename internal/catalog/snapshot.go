package catalog

import (
	"cmp"
	"iter"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/btree"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/routing"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/store"
)

// A snapshot is the current definitions at one revision. It is changed only by whoever has just made it, and never once it
// is shared. A copy shares its trees' nodes with the original, so a change costs the logarithm of the catalog's size.
type snapshot struct {
	revision int64
	byName   map[string]*tree // by kind, so that many rules do not slow the lookup of a topic
	lists    *tree            // see listsOf
	served   routing.Index

	self    atomic.Pointer[snapshot] // for a View that stays at this one
	copying sync.Mutex               // copying a tree marks the original, in a field that readers do not use
}

type tree = btree.BTreeG[filed]

// filed is an entry under a name. Its position is its revision, or the one that it would get if it is only planned.
type filed struct {
	under    store.Name
	position int64
	entry    *Entry
}

func newTree(less func(a, b filed) bool) *tree {
	return btree.NewBTreeGOptions(less, btree.Options{NoLocks: true, Degree: 16})
}

func nameOrder(a, b filed) bool {
	if a.under.Name != b.under.Name {
		return a.under.Name < b.under.Name
	}
	return a.under.Owner < b.under.Owner
}

func listOrder(a, b filed) bool {
	if a.under == b.under {
		return a.position < b.position
	}
	return cmp.Or(strings.Compare(a.under.Name, b.under.Name), strings.Compare(a.under.Kind, b.under.Kind), strings.Compare(a.under.Owner, b.under.Owner)) < 0
}

func (s *snapshot) copy() *snapshot {
	s.copying.Lock()
	defer s.copying.Unlock()
	next := &snapshot{revision: s.revision, byName: make(map[string]*tree, len(s.byName)), lists: s.lists.Copy(), served: s.served.Copy()}
	for kind, names := range s.byName {
		next.byName[kind] = names.Copy()
	}
	next.self.Store(next)
	return next
}

// file makes entry the one that lookups find, and returns the one that it replaces.
func (s *snapshot) file(entry *Entry, position int64) (old *Entry) {
	switch {
	case entry.Kind == KindClient:
		s.set(filed{adminName(kindDeletedClient, entry.Name.Name), position, entry}, entry.Deleted)
	case entry.Kind == KindRule && entry.Deleted:
		onlyName := &Entry{Definition: &store.Definition{Name: entry.Name}}
		s.set(filed{lastNameOf(entry.RuleID()), position, onlyName}, true)
	}
	old = s.set(filed{entry.Name, position, entry}, !entry.Deleted)
	s.served.Replace(servedBy(old), servedBy(entry))
	return old
}

// set removes what is under an item's name, and puts the item there if keep is set.
func (s *snapshot) set(item filed, keep bool) *Entry {
	if s.byName[item.under.Kind] == nil {
		s.byName[item.under.Kind] = newTree(nameOrder)
	}
	var old filed
	if names := s.byName[item.under.Kind]; keep {
		old, _ = names.Set(item)
	} else {
		old, _ = names.Delete(item)
	}
	if old.entry != nil {
		for _, list := range listsOf(old) {
			s.lists.Delete(filed{under: list, position: old.position})
		}
	}
	if keep {
		for _, list := range listsOf(item) {
			s.lists.Set(filed{list, item.position, item.entry})
		}
	}
	return old.entry
}

// listsOf names the lists that have an entry: its owner's definitions of its kind, everyone's,
// and the users of each definition that it names. A token is also found by its digest, and a rule that puts workflows by its topics.
func listsOf(item filed) []store.Name {
	lists := append(make([]store.Name, 0, 4), shelf(item.under.Kind, item.under.Owner), shelf(item.under.Kind, ""))
	lists = append(lists, item.entry.aliases()...)
	for _, needed := range item.entry.needs {
		lists = append(lists, needed.Name)
	}
	if digest := item.entry.Files[digestFile]; digest != nil && (item.under.Kind == KindClient || item.under.Kind == KindToken) {
		lists = append(lists, digestList(digest))
	}
	if rule := specOf[*Rule](item.entry); rule != nil && rule.Enabled && rule.PutWorkflow != nil {
		for _, ear := range rule.Ears {
			lists = append(lists, puttersList(rule.Owner, ear.Topic))
		}
	}
	return lists
}

// shelf names the list of an owner's definitions of one kind. An empty owner is anyone.
func shelf(kind, owner string) store.Name { return store.Name{Kind: kind, Owner: owner} }

// A View reads definitions, and takes no lock. Each of its methods sees them at one revision.
// That of a [Catalog] moves on with the changes; for several calls that must agree, take a [View.Snapshot].
type View struct{ at *atomic.Pointer[snapshot] }

// Snapshot returns a view that stays at the present revision.
func (v View) Snapshot() View { return View{&v.at.Load().self} }

// Get returns the current version of a definition, or nil.
func (v View) Get(kind, owner, name string) *Entry {
	return v.get(store.Name{Kind: kind, Owner: owner, Name: name})
}

func (v View) get(name store.Name) *Entry {
	var found filed
	if names := v.at.Load().byName[name.Kind]; names != nil {
		found, _ = names.Get(filed{under: name})
	}
	return found.entry
}

// Find is Get with a refusal in place of nil.
func (v View) Find(kind, owner, name string) (*Entry, error) {
	if entry := v.Get(kind, owner, name); entry != nil {
		return entry, nil
	}
	return nil, refusal.NotFound.Errorf("there is no %s %q%s", kind, name, v.suggest(store.Name{Kind: kind, Owner: owner, Name: name}))
}

// suggestionsAmong is how many of the latest definitions a misspelt name is compared with.
const suggestionsAmong = 1000

func (v View) suggest(unknown store.Name) string {
	var names []string
	for _, entry := range v.Page(unknown.Kind, unknown.Owner, store.Page{Limit: suggestionsAmong}) {
		names = append(names, entry.Name.Name)
	}
	return diag.Suggest(unknown.Name, names)
}

// List returns an owner's definitions of one kind, the latest changed first. An empty owner is anyone.
func (v View) List(kind, owner string) []*Entry {
	return v.Page(kind, owner, store.Page{Limit: math.MaxInt})
}

// Page is a part of List. The page's Before is a revision.
func (v View) Page(kind, owner string, page store.Page) []*Entry {
	return v.pageWhere(shelf(kind, owner), page, func(*Entry) bool { return true })
}

// pageWhere is Page for the entries of a list that keep picks.
func (v View) pageWhere(list store.Name, page store.Page, keep func(*Entry) bool) (entries []*Entry) {
	bytes := 0
	for entry := range v.listed(list, page.Before) {
		if len(entries) == page.Limit || page.Bytes > 0 && bytes >= page.Bytes {
			break
		}
		if keep(entry) {
			entries, bytes = append(entries, entry), bytes+entry.Size()
		}
	}
	return entries
}

// listed yields the entries of a list from before a revision, the latest first. Revision 0 asks for all.
func (v View) listed(list store.Name, before int64) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		v.at.Load().lists.Descend(filed{under: list, position: cmp.Or(before, math.MaxInt64) - 1}, func(item filed) bool {
			return item.under == list && yield(item.entry)
		})
	}
}
