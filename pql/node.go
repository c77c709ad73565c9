package pql

import "slices"

// A node is one form of the syntax tree. Its operands are held by value, so that
// a rule takes few allocations and lies close together in memory.
type node struct {
	op         op
	ignoreCase bool  // of a string test
	negative   bool  // the test is the negative one: !=, notIn, doesNotContain, …
	slot       int32 // of the scope: the one that a path starts from, or that a binder fills
	start, end int32 // bytes of the text
	data       any   // what the op's comment names
	args       []node
}

// has reports whether a form of that kind is n or lies under it.
func (n *node) has(o op) bool {
	return n.op == o || slices.ContainsFunc(n.args, func(arg node) bool { return arg.has(o) })
}

// eventSlot stands in a path's slot for the event itself.
const eventSlot = -1

type op uint8

const (
	opLiteral op = iota // data: the value
	opArray
	opName    // data: path. Resolving turns it into opPath
	opOuter   // data: path; slot: the number of carets. Resolving turns it into opPath
	opPath    // data: path, taken from the slot
	opMember  // data: path, taken from args[0]
	opGet     // object, key
	opHistory // xEvent
	opEvents  // $events
	opNow
	opDay      // data: int64 days from today
	opDate     // data: instant
	opUnitSpan // data: unitSpan; only after occurs
	opIf

	opOr
	opAnd
	opNot
	opIsNull

	opEqual
	opLess // data, of all four orders: a *timeLiteral, which is nil unless a side is one
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opIn     // data: *valueSet of a literal list that is long or has networks, or nil
	opLike   // data: likePattern
	opOccurs // data: *when; args: the subject and one or two spans

	opStartsWith // subject, candidates…
	opEndsWith
	opContains
	opEquals
	opStringCompare // data: one of the four above; args: subject, list
	opMatches       // data: *pattern
	opInNetwork     // data: networks

	opIncludes
	opIntersects
	opSubsetOf
	opSupersetOf

	opAdd
	opSubtract
	opMultiply
	opDivide
	opRemainder
	opNegate

	opConcat
	opToNumber
	opLength
	opRegexGroup // data: *pattern
	opYear       // data, of all five parts of a time: a *time.Location if args[1] names one
	opMonth
	opDayOfMonth
	opDayOfWeek
	opHour
	opIntersection
	opDistinct
	opHead
	opKeys
	opValues
	opCount

	// From here on a form binds. args[0] is its source, and args[1], if present, is
	// evaluated with the slot filled. data holds the variables' names, as a
	// variables; with none, the element becomes the current object.
	opFilter
	opExists
	opForall
	opMap
	opMapMembers
	opTopN // args[2]: the count
	opBottomN
	opGroupBy
	opSum
	opAverage
	opMin
	opMax
	opLet
)

// A path is a series of keys.
type path []string

type variables []string

func (o op) binds() bool        { return o >= opFilter }
func (o op) isDay() bool        { return o == opDay || o == opDate }
func (o op) isOrdering() bool   { return opLess <= o && o <= opGreaterOrEqual }
func (o op) isArithmetic() bool { return opAdd <= o && o <= opNegate }

// isTest reports whether the form always yields a boolean.
func (o op) isTest() bool {
	return opOr <= o && o <= opSupersetOf || o == opExists || o == opForall
}

// mirrored is the comparison that holds when the sides change places.
func (o op) mirrored() op {
	switch o {
	case opLess:
		return opGreater
	case opLessOrEqual:
		return opGreaterOrEqual
	case opGreater:
		return opLess
	case opGreaterOrEqual:
		return opLessOrEqual
	}
	return o
}

// accepts reports whether the comparison holds for an order from [cmp.Compare].
func (o op) accepts(order int) bool {
	switch o {
	case opLess:
		return order < 0
	case opLessOrEqual:
		return order <= 0
	case opGreater:
		return order > 0
	case opGreaterOrEqual:
		return order >= 0
	}
	return order == 0
}

// literalOf returns the node's value if it is a literal of type T.
func literalOf[T any](n *node) (T, bool) {
	v, ok := n.data.(T)
	return v, ok && n.op == opLiteral
}
