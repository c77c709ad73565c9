package pql

import (
	"fmt"
	"slices"

	"github.com/pollen-flow/pollen/value"
)

// When each element of a long array wakes a different rule, searching the array for
// every rule would take quadratic time. So in an index, an array that is searched a
// second time gets a directory, and a search sees only the elements that can fit.

const longList = 64

// A directory lists the places of an array's elements by the hashes of the
// scalars that a path leads to from each.
type directory map[uint64][]int

type directoryKey struct {
	first *value.Value // identifies the array
	steps string
}

func (e *evaluator) worthNarrowing(source *node, list []value.Value) bool {
	return len(list) >= longList && e.scan != nil && source.op == opPath && source.slot == eventSlot
}

// narrowTest drops elements of a test's subject that cannot affect its outcome.
func (e *evaluator) narrowTest(test *node, subject value.Value) value.Value {
	if list, _ := subject.([]value.Value); e.worthNarrowing(&test.args[0], list) {
		if wanted := wantedScalars(test); wanted != nil {
			return e.narrow(list, nil, wanted)
		}
	}
	return subject
}

// narrowFilter drops elements that fail the first equality of a filter's condition.
func (e *evaluator) narrowFilter(filter *node, list []value.Value) []value.Value {
	if len(filter.args) < 2 || !e.worthNarrowing(&filter.args[0], list) {
		return list
	}
	tests := filter.args[1:2]
	if tests[0].op == opAnd {
		tests = tests[0].args
	}
	for i := range tests {
		test := &tests[i]
		if wanted := wantedScalars(test); wanted != nil && !test.negative {
			if subject := &test.args[0]; subject.op == opPath && subject.slot == filter.slot {
				return e.narrow(list, subject.data.(path), wanted)
			}
		}
	}
	return list
}

// wantedScalars returns the literals that a test looks for in its subject, if
// nothing else in the subject matters. Otherwise it returns nil.
func wantedScalars(test *node) []value.Value {
	if len(test.args) != 2 || test.args[1].op != opLiteral {
		return nil
	}
	literal := test.args[1].data
	switch test.op {
	case opEqual, opIncludes:
		if isScalar(literal) {
			return elements(literal)
		}
	case opIn, opIntersects:
		list := elements(literal)
		if len(list) > 0 && listedNetworks(test) == nil && !slices.ContainsFunc(list, func(v value.Value) bool { return !isScalar(v) }) {
			return list
		}
	}
	return nil
}

// narrow keeps, in order, the elements from which steps may lead to a wanted scalar.
func (e *evaluator) narrow(list []value.Value, steps path, wanted []value.Value) []value.Value {
	key := directoryKey{&list[0], fmt.Sprintf("%q", steps)}
	d, searchedBefore := e.scan.directories[key]
	if !searchedBefore {
		if e.scan.directories == nil {
			e.scan.directories = map[directoryKey]directory{}
		}
		e.scan.directories[key] = nil
		return list
	}
	if d == nil {
		d = newDirectory(list, steps)
		e.scan.directories[key] = d
	}
	var places []int
	for _, literal := range wanted {
		e.spend(1)
		places = append(places, d[exactHash(literal)]...)
		if len(places) > len(list)/8 {
			return list // with so many that fit, a search ends early
		}
	}
	slices.Sort(places)
	kept := make([]value.Value, 0, len(places))
	for _, place := range slices.Compact(places) {
		kept = append(kept, list[place])
	}
	return kept
}

func newDirectory(list []value.Value, steps path) directory {
	d, e := directory{}, unmetered()
	for place, element := range list {
		e.anyOf(e.walk(e.read(element), steps), func(v value.Value) bool {
			if number := e.number(v); number != nil {
				v = number
			}
			hash := exactHash(v)
			d[hash] = append(d[hash], place)
			return false
		})
	}
	return d
}
