package pql

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
)

// A field is a path from the event that some rule of an index mentions. Arrays
// add no step: the field a.b covers {"a":[{"b":1}]} too.
type field struct {
	parent *field // nil for the event
	name   string
	id     int // small, and unique among the fields in use
	// sketch has the sketchBit of each child's name, so that the scanner passes over
	// most other keys without hashing them. Bits are only added, so it suits every snapshot.
	sketch atomic.Uint64
	// computation is set for a field that is no path. Its name then says what is computed.
	computation *computation

	// The rest belongs to the index's writer.
	uses    int
	samples map[uint64]int // how often terms have asked for each value, for up to maxSamples values
}

const maxSamples = 1024

func sketchBit[T string | []byte](name T) uint64 {
	if len(name) == 0 {
		return 1
	}
	return 1 << ((uint(len(name))*11 + uint(name[0])*5 + uint(name[len(name)-1])) % 64)
}

// A fieldTable is an immutable set of fields.
type fieldTable struct {
	event    *field
	computed *field         // the parent of all computed fields
	byHash   trie[[]*field] // a list, in case hashes collide
	ids      int            // every id is below it
}

func newFieldRegistry() fieldRegistry {
	return fieldRegistry{fieldTable: fieldTable{event: &field{}, computed: &field{id: -1}, ids: 1}}
}

func (f *field) childHash(nameHash uint64) uint64 { return nameHash + uint64(f.id)*0x9e3779b97f4a7c15 }

// child returns the field for a member of parent, or nil.
func (t *fieldTable) child(parent *field, name string) *field {
	for _, f := range t.byHash.get(parent.childHash(maphash.String(seed, name))) {
		if f.parent == parent && f.name == name {
			return f
		}
	}
	return nil
}

// childNamed is child without making a string of the name.
func (t *fieldTable) childNamed(parent *field, name []byte) *field {
	for _, f := range t.byHash.get(parent.childHash(maphash.Bytes(seed, name))) {
		if f.parent == parent && f.name == string(name) {
			return f
		}
	}
	return nil
}

// at returns the field of a path that is in use.
func (t *fieldTable) at(steps path) *field {
	f := t.event
	for _, key := range steps {
		f = t.child(f, key)
	}
	return f
}

// A fieldRegistry is the writer's side of a fieldTable. It counts uses, so that a
// field goes with the last rule that mentions it.
type fieldRegistry struct {
	fieldTable
	freeIDs []int
}

// add acquires the fields of a rule, and returns its terms.
func (r *fieldRegistry) add(rule *Rule) []term { return analyze(rule, &r.fieldTable, r.acquire) }

// remove releases what add acquired.
func (r *fieldRegistry) remove(rule *Rule) {
	var used []*field
	analyze(rule, &r.fieldTable, func(parent *field, name string) *field {
		used = append(used, r.child(parent, name))
		return used[len(used)-1]
	})
	for _, f := range used {
		r.release(f)
	}
}

func (r *fieldRegistry) acquire(parent *field, name string) *field {
	f := r.child(parent, name)
	if f == nil {
		f = &field{parent: parent, name: name, id: r.ids}
		if last := len(r.freeIDs) - 1; last >= 0 {
			f.id, r.freeIDs = r.freeIDs[last], r.freeIDs[:last]
		} else {
			r.ids++
		}
		hash := parent.childHash(maphash.String(seed, name))
		r.byHash = r.byHash.with(hash, append(slices.Clip(r.byHash.get(hash)), f))
		parent.sketch.Or(sketchBit(name))
	}
	f.uses++
	return f
}

func (r *fieldRegistry) release(f *field) {
	if f.uses--; f.uses > 0 {
		return
	}
	r.freeIDs = append(r.freeIDs, f.id)
	hash := f.parent.childHash(maphash.String(seed, f.name))
	others := slices.DeleteFunc(slices.Clone(r.byHash.get(hash)), func(other *field) bool { return other == f })
	if len(others) == 0 {
		r.byHash = r.byHash.without(hash)
	} else {
		r.byHash = r.byHash.with(hash, others)
	}
}

// sample notes that a term asks for a value. The more values rules ask of a field,
// the fewer rules share each one.
func (f *field) sample(hash uint64) {
	if f.samples == nil {
		f.samples = map[uint64]int{}
	}
	if len(f.samples) < maxSamples || f.samples[hash] > 0 {
		f.samples[hash]++
	}
}
