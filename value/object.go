package value

import (
	"fmt"
	"iter"
	"maps"
	"slices"
)

// An Object is a JSON object that keeps its keys in the order they were first
// set. A nil *Object reads as an empty one.
type Object struct {
	members []member
	index   map[string]int // nil while a scan is faster than a hash
}

type member struct {
	key   string
	value Value
}

const indexAbove = 12

// NewObject returns an empty object with room for capacity members.
func NewObject(capacity int) *Object {
	return &Object{members: make([]member, 0, capacity)}
}

// ObjectOf builds an object from alternating keys and values, converted as by
// [From]. It is meant for literals, and panics on anything else.
func ObjectOf(keysAndValues ...any) *Object {
	o := NewObject(len(keysAndValues) / 2)
	for pair := range slices.Chunk(keysAndValues, 2) {
		v, err := From(pair[1])
		if err != nil {
			panic(fmt.Sprintf("value.ObjectOf: member %q: %v", pair[0], err))
		}
		o.Set(pair[0].(string), v)
	}
	return o
}

// Len is the number of members.
func (o *Object) Len() int {
	if o == nil {
		return 0
	}
	return len(o.members)
}

// Get returns the member named key, and whether there is one.
func (o *Object) Get(key string) (Value, bool) {
	if i := o.find(key); i >= 0 {
		return o.members[i].value, true
	}
	return nil, false
}

// At returns the member at position i, counted from 0.
func (o *Object) At(i int) (string, Value) {
	return o.members[i].key, o.members[i].value
}

// Set adds a member, or replaces its value and keeps its place. Call it only
// while building an object that nothing else can see yet.
func (o *Object) Set(key string, v Value) {
	if i := o.find(key); i >= 0 {
		o.members[i].value = v
		return
	}
	o.members = append(o.members, member{key, v})
	switch {
	case o.index != nil:
		o.index[key] = len(o.members) - 1
	case len(o.members) > indexAbove:
		o.index = make(map[string]int, cap(o.members))
		for i, m := range o.members {
			o.index[m.key] = i
		}
	}
}

// All yields the members in order.
func (o *Object) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for i := range o.Len() {
			if !yield(o.At(i)) {
				return
			}
		}
	}
}

// Keys lists the keys in order.
func (o *Object) Keys() []string {
	keys := make([]string, o.Len())
	for i := range keys {
		keys[i] = o.members[i].key
	}
	return keys
}

// Clone returns a copy that may be changed with Set. It shares the members' values.
func (o *Object) Clone() *Object {
	if o == nil {
		return &Object{}
	}
	return &Object{members: slices.Clone(o.members), index: maps.Clone(o.index)}
}

// String is the object's JSON text.
func (o *Object) String() string { return string(Marshal(o)) }

// MarshalJSON implements [encoding/json.Marshaler].
func (o *Object) MarshalJSON() ([]byte, error) { return Marshal(o), nil }

// UnmarshalJSON implements [encoding/json.Unmarshaler].
func (o *Object) UnmarshalJSON(data []byte) error {
	v, err := Parse(data)
	if err != nil || v == nil {
		return err
	}
	parsed, ok := v.(*Object)
	if !ok {
		return fmt.Errorf("expected a JSON object, found a %s", TypeName(v))
	}
	*o = *parsed
	return nil
}

func (o *Object) find(key string) int {
	if o == nil {
		return -1
	}
	if o.index != nil {
		if i, ok := o.index[key]; ok {
			return i
		}
		return -1
	}
	for i := range o.members {
		if o.members[i].key == key {
			return i
		}
	}
	return -1
}
