package pql

import (
	"hash/maphash"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/pollen-flow/pollen/value"
)

// shortList is the length up to which searching a list beats hashing it.
const shortList = 16

// A valueSet holds values by sameness. Up to shortList of them are only listed.
type valueSet struct {
	values []value.Value
	places map[uint64]int // by hash; a collision takes the next free hash
	// networks are those among the literals after in. An address that lies in one counts as being in the list.
	networks networks
}

func (s *valueSet) has(e *evaluator, v value.Value) bool {
	found, _ := s.find(e, v)
	return found
}

// find looks for v, and otherwise returns the hash that is free for it.
func (s *valueSet) find(e *evaluator, v value.Value) (found bool, free uint64) {
	if s.places == nil {
		return slices.ContainsFunc(s.values, func(other value.Value) bool { return e.same(v, other) }), 0
	}
	for hash := e.hash(v); ; hash++ {
		at, taken := s.places[hash]
		if !taken || e.same(v, s.values[at]) {
			return taken, hash
		}
	}
}

func (s *valueSet) add(e *evaluator, v value.Value) {
	found, free := s.find(e, v)
	if found {
		return
	}
	e.spend(stepsToCollect)
	if s.places != nil {
		s.places[free] = len(s.values)
	}
	s.values = append(s.values, v)
}

func newSet(capacity int) *valueSet {
	if capacity <= shortList {
		return &valueSet{}
	}
	return &valueSet{places: map[uint64]int{}}
}

func (e *evaluator) setOf(list []value.Value) *valueSet {
	set := newSet(len(list))
	for _, v := range list {
		set.add(e, v)
	}
	return set
}

// literalSet prepares, as it is parsed, a literal list that is long or has networks. It is nil for any other node.
func literalSet(n *node) *valueSet {
	if n.op != opLiteral {
		return nil
	}
	list := elements(n.data)
	listed := networksAmong(list)
	if len(list) <= shortList && listed == nil {
		return nil
	}
	set := unmetered().setOf(list)
	set.networks = listed
	return set
}

// setTest evaluates includes, intersects, subsetOf and supersetOf.
func (e *evaluator) setTest(n *node) bool {
	left, right := e.eval(&n.args[0]), e.eval(&n.args[1])
	if left == nil || right == nil {
		return false
	}
	a, b := elements(e.narrowTest(n, left)), elements(right)
	switch n.op {
	case opIncludes:
		return (&valueSet{values: a}).has(e, right)
	case opSupersetOf:
		a, b = b, a
	}
	set := &valueSet{values: b}
	if len(a) > shortList {
		set = e.setOf(b)
	}
	for _, element := range a {
		e.spend(1)
		shared := set.has(e, element)
		if n.op == opIntersects && shared {
			return true
		}
		if n.op != opIntersects && !shared {
			return false
		}
	}
	return n.op != opIntersects
}

func (e *evaluator) intersection(a, b []value.Value) []value.Value {
	other, shared := e.setOf(b), newSet(len(a))
	for _, element := range a {
		e.spend(1)
		if other.has(e, element) {
			shared.add(e, element)
		}
	}
	return shared.values
}

// Hashes differ from one process to the next, so no input can be made to collide.
var (
	seed = maphash.MakeSeed()
	salt = maphash.String(seed, "salt")
)

// Tags keep the hashes of different kinds apart.
const (
	tagConstant = iota + 1
	tagInteger
	tagFloat
	tagInstant
	tagList
	tagObject
)

// mix combines two words into a hash.
func mix(a, b uint64) uint64 {
	high, low := bits.Mul64(a^salt, 0x9e3779b97f4a7c15)
	high, low = bits.Mul64(high^low^b, 0xbf58476d1ce4e5b9)
	return high ^ low
}

// hash is equal for values that are the same.
func (e *evaluator) hash(v value.Value) uint64 {
	e.spend(2)
	switch v := e.read(v).(type) {
	case string:
		e.spendOnText(len(v))
	case *big.Int:
		e.spend(len(v.Bits()))
	case value.Decimal:
		return hashFloat(e.float(v))
	case nil:
		return mix(tagConstant, 2)
	case instant:
		return mix(tagInstant, uint64(v))
	case []value.Value:
		hash := mix(tagList, 0)
		for _, element := range v {
			hash = mix(hash, e.hash(element))
		}
		return hash
	case *value.Object:
		var sum uint64 // the order of keys does not count
		for i := range v.Len() {
			key, member := v.At(i)
			e.spendOnText(len(key))
			sum += mix(maphash.String(seed, key), e.hash(member))
		}
		return mix(tagObject, sum)
	}
	return hashScalar(v)
}

// hashScalar hashes a string, a boolean or a result of [evaluator.number].
func hashScalar(v value.Value) uint64 {
	switch v := v.(type) {
	case string:
		return maphash.String(seed, v)
	case int64:
		return hashInteger(v)
	case float64:
		return hashFloat(v)
	case *big.Int:
		if !beyondFloats(v) {
			if f, accuracy := v.Float64(); accuracy == big.Exact {
				return hashFloat(f)
			}
		}
		hash := uint64(v.Sign())
		for _, word := range v.Bits() {
			hash = mix(hash, uint64(word))
		}
		return hash
	}
	return hashBool(v == true)
}

func hashBool(b bool) uint64 {
	if b {
		return mix(tagConstant, 1)
	}
	return mix(tagConstant, 0)
}

func hashInteger(n int64) uint64 { return mix(tagInteger, uint64(n)) }

func hashFloat(f float64) uint64 {
	if f == math.Trunc(f) && -0x1p63 <= f && f < 0x1p63 {
		return hashInteger(int64(f))
	}
	return mix(tagFloat, math.Float64bits(f))
}
