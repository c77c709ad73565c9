package flow

import (
	"cmp"
	"context"
	"sort"
	"strconv"
	"sync"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

var loopKind = define(kind{
	name: "loop", key: "loop", doc: "Computes another node again and again, and gives the list of its results.",
	scoped: true, inTurns: true,
}, compileLoop)

type loopKeys struct {
	Node  spec.Text      `key:"node,required" doc:"The node to compute in each turn."`
	Var   string         `key:"var" doc:"The name of the value that changes; item by default."`
	First *document.Node `key:"first" doc:"A script that gives the first turn's value; null by default."`
	Next  *document.Node `key:"next,required" doc:"A script that sees result, and gives the next turn's value. Null, false and empty text end the loop."`
	Every spec.Span      `key:"every" doc:"The pause between two turns."`
	Max   int            `key:"max" default:"10000" min:"1" max:"1000000" doc:"The most turns. One more fails with the code limit."`
}

type loopWork struct {
	loopKeys
	first, next *code
	plan        func() *plan // of a turn
}

func compileLoop(l *loader, d draft, keys *loopKeys) {
	keys.Var = cmp.Or(keys.Var, "item")
	w := &loopWork{loopKeys: *keys, first: l.readScript(keys.First, "first", d.engine), next: l.readScript(keys.Next, "next", d.engine)}
	if keys.Var == resultVariable {
		l.Addf(d.section.Get("var").Position, "next sees a turn's result under the name result, so var needs another")
	}
	if l.flow.timeout > 0 && keys.Every.Duration >= l.flow.timeout {
		l.Addf(d.section.Get("every").Position, "%s", l.flow.cutShort(d.node, "pause for "+keys.Every.String()))
	}
	if keys.Node.Value == "" {
		return
	}
	flow, callee := l.flow, l.findNode(keys.Node, "loop")
	if callee == nil {
		return
	}
	w.plan = sync.OnceValue(func() *plan { return flow.newPlan(callee, d.node) })
	d.calls, d.perform, d.unwind, d.repeatable, d.pauses = []*node{callee}, w.perform, w.unwind, true, keys.Every.Duration > 0
}

// A place is where a loop stands.
type place struct {
	turn      int
	given     value.Value
	notBefore time.Time
}

// A lap is the work of a loop within one attempt of the run.
//
// A durable loop leaves a bookmark whenever it parks, and a wake goes on from the last one, so that it costs no more
// after many turns than after few. The last wake goes through them all again, for their results.
type lap struct {
	*loopWork
	cell      *cell
	scope     *scope
	at        place
	deadline  time.Time  // of the loop's timeout, which includes the time parked
	bookmarks int        // in the journal
	marked    int        // the turn of the last of them
	results   *collector // nil while it goes on from a bookmark
}

func (w *loopWork) perform(ctx context.Context, c *cell) (value.Value, *Error) {
	if c.scope.depth >= maxForkDepth {
		return nil, permanentf(CodeLimit, "loops and forks nest deeper than the limit of %d", maxForkDepth)
	}
	p := &lap{loopWork: w, cell: c, scope: c.newScope(w.plan(), w.Var)}
	if failure := p.resume(ctx); failure != nil {
		return nil, failure
	}
	// A retry goes on from the turn that failed.
	return c.retrying(ctx, func() (value.Value, *Error) {
		failure := p.goOn(ctx)
		if failure == nil && p.results == nil {
			p.marked = p.at.turn
			failure = cmp.Or(p.readAll(), p.rewind(ctx))
			if failure == nil {
				failure = p.goOn(ctx)
			}
		}
		if failure != nil {
			return nil, failure
		}
		list := p.results.list()
		return list, c.checkResult(list)
	})
}

func (p *lap) rewind(ctx context.Context) (failure *Error) {
	c := p.cell
	c.memory.Close()
	p.at, p.results = place{}, newCollector(0, false, c.scope.run.flow.limits.ValueBytes)
	p.at.given, failure = p.valueOf(ctx, 0, p.first, c)
	return failure
}

// valueOf gives the value of a turn. Undoing needs it without computing the turn before.
func (p *lap) valueOf(ctx context.Context, turn int, source *code, seen script.Scope) (value.Value, *Error) {
	c := p.cell
	return c.stable(ctx, valueKey+strconv.Itoa(turn), (source == nil || source.repeatable) && !c.node.tracked, func() (value.Value, *Error) {
		if source == nil {
			return nil, nil
		}
		env := c.env
		env.Scope, env.Print = seen, c.itemPrinter(turn)
		return c.evaluate(ctx, source, &env)
	})
}

func (p *lap) resume(ctx context.Context) (failure *Error) {
	c := p.cell
	if !c.mayPark() {
		return p.rewind(ctx)
	}
	if timeout := c.shortestTimeout(); timeout > 0 {
		started, failure := c.stable(ctx, inputKey+c.try(), false, func() (value.Value, *Error) { return c.scope.run.now().UnixMicro(), nil })
		if failure != nil {
			return failure
		}
		p.deadline = time.UnixMicro(started.(int64)).Add(timeout)
	}
	if j := c.scope.run.journal; j.items != nil && c.scope.fork == nil {
		if err := j.items.ParkedItems(c.step()); err != nil {
			return j.failure(err)
		}
	}
	var last value.Value
	if p.bookmarks, last, failure = c.lastEntry(ctx, bookmarkKey); failure != nil || p.bookmarks == 0 {
		return cmp.Or(failure, p.rewind(ctx))
	}
	fields := last.([]value.Value)
	p.at = place{int(fields[0].(int64)), fields[1], time.UnixMicro(fields[2].(int64))}
	p.marked = p.at.turn
	return nil
}

// lastEntry counts the entries that are numbered from 0 under a key, and returns the last. It reads only a few of them.
func (c *cell) lastEntry(ctx context.Context, key string) (count int, last value.Value, failure *Error) {
	lacks := func(i int) bool {
		v, ok, fault := c.recall(ctx, key+strconv.Itoa(i))
		if failure = cmp.Or(failure, fault); ok && i >= count {
			count, last = i+1, v
		}
		return !ok
	}
	beyond := 0
	for !lacks(beyond) {
		beyond = 2*beyond + 1
	}
	from := count
	sort.Search(beyond-from, func(i int) bool { return lacks(from + i) })
	return count, last, failure
}

func (p *lap) readAll() *Error {
	if j := p.cell.scope.run.journal; j.items != nil && p.cell.scope.fork == nil {
		return j.failure(j.items.AllItems(p.cell.step()))
	}
	return nil
}

// goOn computes turns until the loop is over.
func (p *lap) goOn(ctx context.Context) *Error {
	for {
		next, failure := p.computeTurn(ctx)
		switch {
		case failure != nil && failure.class == parked:
			return cmp.Or(p.bookmark(), failure)
		case failure != nil:
			return failure
		case next == nil || next == false || next == "":
			return nil
		}
		if p.at = (place{turn: p.at.turn + 1, given: next}); p.Every.Duration > 0 && p.at.turn > p.marked && !p.cell.scope.isRetraced() {
			p.at.notBefore = p.cell.scope.run.now().Add(p.Every.Duration)
		}
	}
}

// bookmark leaves none for the first turn, where a loop begins anyway.
func (p *lap) bookmark() *Error {
	c := p.cell
	if !c.mayPark() {
		return nil
	}
	if p.at.turn > p.marked {
		c.note(bookmarkKey+strconv.Itoa(p.bookmarks), []value.Value{int64(p.at.turn), p.at.given, max(p.at.notBefore.UnixMicro(), 0)})
		p.bookmarks, p.marked = p.bookmarks+1, p.at.turn
	}
	return c.scope.run.journal.flush()
}

// computeTurn returns the value for the next one.
func (p *lap) computeTurn(ctx context.Context) (next value.Value, failure *Error) {
	c, s, turn := p.cell, p.scope, p.at.turn
	if turn >= p.Max {
		return nil, permanentf(CodeLimit, "the loop is not over after its max of %d turns; next last gave %s", p.Max, describe(p.at.given))
	}
	if failure := p.pause(ctx); failure != nil {
		return nil, failure
	}
	clear(s.cells)
	s.index, s.item = turn, p.at.given
	failure = s.computeItem(ctx, "turn", func(goal *cell) (failure *Error) {
		if next, failure = p.valueOf(ctx, turn+1, p.next, resultScope{goal}); failure != nil || p.results == nil {
			return failure
		}
		return p.results.add(turn, goal.result)
	})
	if p.results == nil {
		c.memory.Close()
	}
	return next, failure
}

func (p *lap) pause(ctx context.Context) *Error {
	c, until := p.cell, p.at.notBefore
	if until.UnixMicro() <= 0 {
		return nil
	}
	overdue := !p.deadline.IsZero() && p.deadline.Before(until)
	if overdue {
		until = p.deadline
	}
	if failure := c.sleepUntil(ctx, c.step()+"["+strconv.Itoa(p.at.turn)+"]", until); failure != nil || !overdue {
		return failure
	}
	return permanentf(CodeTimeout, "the timeout of %v has passed after %d turns", c.shortestTimeout(), p.at.turn)
}

// unwind undoes the turns that began, the last first.
func (w *loopWork) unwind(ctx context.Context, c *cell) *Error {
	turns, _, failure := c.lastEntry(ctx, valueKey)
	s := c.newScope(w.plan(), w.Var)
	for s.index = turns - 1; s.index >= 0 && failure == nil; s.index-- {
		if s.item, _, failure = c.recall(ctx, valueKey+strconv.Itoa(s.index)); failure == nil {
			failure = s.undoItem(ctx)
		}
	}
	return failure
}

const resultVariable = "result"

// resultScope is what a turn's node has seen, and its result, both as result and under its own name.
type resultScope struct{ *cell }

func (s resultScope) Get(name string) (value.Value, bool) {
	if name == resultVariable || name == s.node.name && name != s.scope.variable {
		return s.result, true
	}
	return s.cell.Get(name)
}

func (s resultScope) Keys() []string { return withKeys(s.cell.Keys(), s.node.name, resultVariable) }
