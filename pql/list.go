package pql

import (
	"math/big"
	"math/bits"
	"slices"

	"github.com/pollen-flow/pollen/value"
)

// elements reads v where an array is expected.
func elements(v value.Value) []value.Value {
	switch list := v.(type) {
	case nil:
		return nil
	case []value.Value:
		return list
	}
	return []value.Value{v}
}

// satisfies reports whether an element meets the condition of a binding form.
func (e *evaluator) satisfies(n *node, element value.Value) bool {
	e.spend(1)
	if len(n.args) < 2 {
		return true
	}
	e.bind(n.slot, element)
	return e.holds(&n.args[1])
}

// project evaluates the per-element argument. Without one it returns the element.
func (e *evaluator) project(n *node, element value.Value) value.Value {
	e.spend(1)
	if len(n.args) < 2 {
		return e.read(element)
	}
	e.bind(n.slot, element)
	return e.eval(&n.args[1])
}

func (e *evaluator) exists(n *node) bool {
	for _, element := range e.narrowFilter(n, elements(e.eval(&n.args[0]))) {
		if e.satisfies(n, element) {
			return true
		}
	}
	return false
}

func (e *evaluator) forall(n *node) bool {
	source := e.eval(&n.args[0])
	for _, element := range elements(source) {
		if !e.satisfies(n, element) {
			return false
		}
	}
	return source != nil
}

// collection evaluates a function of an array or object.
func (e *evaluator) collection(n *node, subject value.Value) value.Value {
	switch n.op {
	case opKeys, opValues, opMapMembers:
		return e.members(n, subject)
	case opCount:
		if n.args[0].op == opGroupBy {
			return int64(subject.(*value.Object).Len())
		}
		return int64(len(elements(subject)))
	case opHead:
		if list := elements(subject); len(list) > 0 {
			return e.read(list[0])
		}
		return nil
	case opDistinct:
		return e.setOf(elements(subject)).values
	case opIntersection:
		return e.intersection(elements(subject), elements(e.eval(&n.args[1])))
	case opFilter:
		return e.filter(n, e.narrowFilter(n, elements(subject)))
	case opMap:
		return e.mapElements(n, elements(subject))
	case opTopN, opBottomN:
		return e.ranked(n, elements(subject))
	case opGroupBy:
		return e.groupBy(n, elements(subject))
	}
	return e.aggregate(n, elements(subject))
}

func (e *evaluator) filter(n *node, list []value.Value) (kept []value.Value) {
	for _, element := range list {
		if e.satisfies(n, element) {
			kept = append(kept, element)
		}
	}
	return kept
}

func (e *evaluator) mapElements(n *node, list []value.Value) (results []value.Value) {
	for _, element := range list {
		if result := e.project(n, element); result != nil {
			e.spend(stepsToCollect)
			results = append(results, result)
		}
	}
	return results
}

// members evaluates keys, values and map((k, v) => e).
func (e *evaluator) members(n *node, subject value.Value) value.Value {
	object, ok := subject.(*value.Object)
	if !ok && n.op != opMapMembers {
		return nil
	}
	e.spend(object.Len() * stepsToCollect)
	results := make([]value.Value, 0, object.Len())
	for i := range object.Len() {
		switch key, member := object.At(i); n.op {
		case opKeys:
			results = append(results, key)
		case opValues:
			results = append(results, member)
		default:
			e.bind(n.slot, key)
			e.bind(n.slot+1, member)
			if result := e.eval(&n.args[1]); result != nil {
				results = append(results, result)
			}
		}
	}
	return results
}

// ranked evaluates topN and bottomN.
func (e *evaluator) ranked(n *node, list []value.Value) []value.Value {
	type entrant struct {
		rank  value.Value
		place int
	}
	var entrants []entrant
	for place, element := range list {
		projected := e.project(n, element)
		if rank := e.number(projected); rank != nil {
			entrants = append(entrants, entrant{rank, place})
		} else if t, ok := e.timestamp(projected); ok {
			entrants = append(entrants, entrant{int64(t), place})
		}
	}
	e.spend(len(entrants) * bits.Len(uint(len(entrants))))
	slices.SortFunc(entrants, func(a, b entrant) int {
		order, _ := e.compareNumbers(a.rank, b.rank)
		switch {
		case order == 0:
			return a.place - b.place
		case n.op == opTopN:
			return -order
		}
		return order
	})
	best := make([]value.Value, min(int64(len(entrants)), n.args[2].data.(int64)))
	for i := range best {
		best[i] = list[entrants[i].place]
	}
	return best
}

func (e *evaluator) groupBy(n *node, list []value.Value) *value.Object {
	groups := value.NewObject(0)
	for _, element := range list {
		by := e.project(n, element)
		switch by := by.(type) {
		case string, int64, bool:
		case *big.Int:
			e.spend(len(by.Bits()) * 200) // writing out digits is slow
		default:
			continue
		}
		key := value.Text(by)
		e.spend(2*stepsToCollect + len(key)/bytesPerStep)
		group, _ := groups.Get(key)
		groups.Set(key, append(elements(group), element))
	}
	return groups
}

// aggregate evaluates sum, average, min and max.
func (e *evaluator) aggregate(n *node, list []value.Value) value.Value {
	var result value.Value
	if n.op == opSum || n.op == opAverage {
		result = int64(0)
	}
	var count int64
	include := func(v value.Value) bool {
		number := e.number(v)
		if number == nil {
			return false
		}
		count++
		if n.op == opSum || n.op == opAverage {
			result = e.arithmetic(opAdd, result, number)
		} else if order, ok := e.compareNumbers(number, result); !ok || order < 0 && n.op == opMin || order > 0 && n.op == opMax {
			result = number
		}
		return false
	}
	for _, element := range list {
		e.anyOf(e.project(n, element), include)
	}
	if n.op == opAverage {
		return e.arithmetic(opDivide, result, count)
	}
	return result
}
