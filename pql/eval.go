package pql

import (
	"math"
	"math/big"
	"time"

	"github.com/pollen-flow/pollen/value"
)

// An evaluator walks rules for one event. Beside the types of [value.Value], its
// values may be instants.
type evaluator struct {
	event  *value.Object
	events value.Value // what $events is
	scan   *scan       // stands in for event, in an index
	now    instant
	slots  []value.Value
	work   int // steps left
}

func newEvaluator(event *value.Object, now time.Time) *evaluator {
	return &evaluator{event: event, now: instantOf(now)}
}

// unmetered returns an evaluator for work that is linear and belongs to no one rule.
func unmetered() *evaluator { return &evaluator{work: math.MaxInt} }

func (e *evaluator) match(r *Rule) (bool, error) {
	e.work = r.work
	var held bool
	if !withinLimit(func() { held = e.holds(&r.root) }) {
		return false, r.limitError()
	}
	return held, nil
}

// outOfWork is the panic that leaves an evaluation at the work limit.
type outOfWork struct{}

// withinLimit runs an evaluation and reports whether it ended before the work limit.
func withinLimit(evaluate func()) (finished bool) {
	defer func() {
		if !finished {
			if cause := recover(); cause != (outOfWork{}) {
				panic(cause)
			}
		}
	}()
	evaluate()
	return true
}

// What work costs, in steps.
const (
	bytesPerStep   = 16
	stepsToCollect = 4 // to put one value in an array or a set
)

func (e *evaluator) spend(steps int) {
	if e.work -= steps; e.work < 0 {
		panic(outOfWork{})
	}
}

func (e *evaluator) spendOnText(bytes int) { e.spend(1 + bytes/bytesPerStep) }

// holds evaluates n as a condition.
func (e *evaluator) holds(n *node) bool {
	e.spend(1)
	switch n.op {
	case opOr:
		for i := range n.args {
			if e.holds(&n.args[i]) {
				return true
			}
		}
		return false
	case opAnd:
		for i := range n.args {
			if !e.holds(&n.args[i]) {
				return false
			}
		}
		return true
	case opNot:
		return !e.holds(&n.args[0])
	case opIsNull:
		return (e.eval(&n.args[0]) == nil) != n.negative
	case opEqual, opIn:
		return e.equality(n)
	case opLess, opLessOrEqual, opGreater, opGreaterOrEqual:
		if literal := n.data.(*timeLiteral); literal != nil {
			return e.orderedByTime(n, literal)
		}
		return e.ordered(n.op, e.eval(&n.args[0]), e.eval(&n.args[1]))
	case opStartsWith, opEndsWith, opContains, opEquals, opStringCompare:
		return e.stringTest(n)
	case opLike, opMatches:
		return e.patternTest(n)
	case opInNetwork:
		return e.inNetwork(e.eval(&n.args[0]), n.data.(networks))
	case opOccurs:
		return e.occurs(n)
	case opIncludes, opIntersects, opSubsetOf, opSupersetOf:
		return e.setTest(n)
	case opFilter, opExists:
		return e.exists(n)
	case opForall:
		return e.forall(n)
	case opLet:
		e.bind(n.slot, e.eval(&n.args[0]))
		return e.holds(&n.args[1])
	}
	return e.truthy(e.eval(n))
}

func (e *evaluator) truthy(v value.Value) bool {
	list, ok := v.([]value.Value)
	if !ok {
		return v == true
	}
	for _, element := range list {
		e.spend(1)
		if element = e.read(element); element != nil && element != false {
			return true
		}
	}
	return false
}

func (e *evaluator) eval(n *node) value.Value {
	e.spend(1)
	switch n.op {
	case opLiteral, opDate:
		return n.data
	case opPath:
		if n.slot == eventSlot {
			return e.fromEvent(n.data.(path))
		}
		return e.walk(e.slots[n.slot], n.data.(path))
	case opMember:
		return e.walk(e.eval(&n.args[0]), n.data.(path))
	case opGet:
		object := e.eval(&n.args[0])
		if key, ok := e.eval(&n.args[1]).(string); ok {
			return e.step(object, key)
		}
		return nil
	case opArray:
		list := make([]value.Value, len(n.args))
		for i := range list {
			list[i] = e.eval(&n.args[i])
		}
		return list
	case opHistory:
		return []value.Value{e.fromEvent(nil)}
	case opEvents:
		return e.events
	case opNow:
		return e.now
	case opDay:
		return day.start(e.now).plus(n.data.(int64), day)
	case opIf:
		if e.holds(&n.args[0]) {
			return e.eval(&n.args[1])
		}
		return e.eval(&n.args[2])
	case opLet:
		e.bind(n.slot, e.eval(&n.args[0]))
		return e.eval(&n.args[1])
	case opAdd, opSubtract, opMultiply, opDivide, opRemainder:
		return e.arithmetic(n.op, e.number(e.eval(&n.args[0])), e.number(e.eval(&n.args[1])))
	case opNegate:
		return e.arithmetic(opMultiply, int64(-1), e.number(e.eval(&n.args[0])))
	case opConcat:
		return e.concat(n)
	case opToNumber:
		return e.gather(e.eval(&n.args[0]), e.toNumber)
	case opLength:
		return e.length(e.eval(&n.args[0]))
	case opRegexGroup:
		return e.gather(e.eval(&n.args[0]), func(v value.Value) value.Value { return e.regexGroup(n.data.(*pattern), v) })
	case opYear, opMonth, opDayOfMonth, opDayOfWeek, opHour:
		return e.gather(e.eval(&n.args[0]), func(v value.Value) value.Value { return e.datePart(n, v) })
	}
	if n.op.isTest() {
		return e.holds(n)
	}
	return e.collection(n, e.eval(&n.args[0]))
}

func (e *evaluator) bind(slot int32, v value.Value) {
	for int(slot) >= len(e.slots) {
		e.slots = append(e.slots, nil)
	}
	e.slots[slot] = e.read(v)
}

// read takes a value out of an array or object. A number too large for binary64 is null.
func (e *evaluator) read(v value.Value) value.Value {
	if decimal, ok := v.(value.Decimal); ok && math.IsInf(e.float(decimal), 0) {
		return nil
	}
	return v
}

func (e *evaluator) fromEvent(steps path) value.Value {
	if e.scan != nil {
		e.spend(len(steps))
		return e.scan.valueOf(e.scan.fields.at(steps))
	}
	return e.walk(e.event, steps)
}

func (e *evaluator) walk(v value.Value, steps path) value.Value {
	for _, key := range steps {
		if v == nil {
			break
		}
		v = e.step(v, key)
	}
	return v
}

func (e *evaluator) step(v value.Value, key string) value.Value {
	e.spendOnText(len(key))
	switch v := v.(type) {
	case *value.Object:
		member, _ := v.Get(key)
		return e.read(member)
	case []value.Value:
		return e.gatherList(v, func(element value.Value) value.Value { return e.step(element, key) })
	}
	return nil
}

// gather applies f to v, or if that is an array to each element, as a path does.
func (e *evaluator) gather(v value.Value, f func(value.Value) value.Value) value.Value {
	if list, ok := v.([]value.Value); ok {
		return e.gatherList(list, f)
	}
	return f(v)
}

func (e *evaluator) gatherList(list []value.Value, f func(value.Value) value.Value) value.Value {
	var gathered []value.Value
	e.anyElement(list, func(element value.Value) bool {
		switch result := f(element).(type) {
		case nil:
		case []value.Value:
			e.spend(len(result))
			gathered = append(gathered, result...)
		default:
			if gathered == nil {
				gathered = make([]value.Value, 0, min(len(list), 64))
			}
			gathered = append(gathered, result)
		}
		return false
	})
	if len(gathered) == 0 {
		return nil
	}
	return gathered
}

// anyOf reports whether test holds for v or, if that is an array, for any element
// at any depth. The test never sees null or an array.
func (e *evaluator) anyOf(v value.Value, test func(value.Value) bool) bool {
	if list, ok := v.([]value.Value); ok {
		return e.anyElement(list, test)
	}
	return v != nil && test(v)
}

func (e *evaluator) anyElement(list []value.Value, test func(value.Value) bool) bool {
	for _, element := range list {
		e.spend(1)
		if e.anyOf(e.read(element), test) {
			return true
		}
	}
	return false
}

// export turns a result into a [value.Value]. It pays for the result's full size,
// since `let` can repeat one part more often than anything could write it out.
func (e *evaluator) export(v value.Value) value.Value {
	e.spend(1)
	switch v := v.(type) {
	case instant:
		return v.String()
	case string:
		e.spendOnText(len(v))
	case value.Decimal:
		e.spendOnText(len(v))
	case *big.Int:
		e.spend(len(v.Bits()))
	case []value.Value:
		list := make([]value.Value, len(v))
		for i, element := range v {
			list[i] = e.export(element)
		}
		return list
	case *value.Object:
		object := value.NewObject(v.Len())
		for key, member := range v.All() {
			e.spendOnText(len(key))
			object.Set(key, e.export(member))
		}
		return object
	}
	return v
}
