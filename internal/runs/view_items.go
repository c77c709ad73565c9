package runs

import (
	"context"
	"maps"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/store"
)

// A fork may have a million items, so a run stores no account of each. They are pieced together from what it keeps
// anyway: the list and the fork's result in its record, the failures in its history, its parks and its journal.

// itemUnrecorded is the status of an item that has left no sign of how it ended, or whether it has begun.
const itemUnrecorded flow.Status = "unrecorded"

// These bound what one page of items reads from the journal.
const stepsPerPage, stepResultBytes = 2000, 4 << 10

// Items is one page of a fork's items or of a loop's turns, in their order.
type Items struct {
	Items           []Item  `json:"items"`
	Next            *string `json:"next" doc:"The cursor of the next page, which is an item's index, or null on the last"`
	Total           int     `json:"total" doc:"For a loop that is not over, the turns so far"`
	Failed          int     `json:"failed" doc:"The items that have a step with an error, whether or not on_error has covered it"`
	Waiting         int     `json:"waiting"`
	FailuresDropped bool    `json:"failures_dropped" doc:"The run has had more failed attempts than it keeps, so failed may be too low"`
}

// An Item is one item of a fork, or one turn of a loop.
type Item struct {
	Index  int            `json:"index"`
	Status flow.Status    `json:"status" enum:"succeeded,failed,waiting,unrecorded"`
	Item   jsontext.Value `json:"item,omitzero" required:"false" doc:"Left out for a loop, and if the list is omitted"`
	Result jsontext.Value `json:"result,omitzero" required:"false"`
	Steps  []ItemStep     `json:"steps" doc:"Those that have failed or are parked, and until the run has succeeded those with a recorded effect"`
}

// An ItemStep is a step inside an [Item].
type ItemStep struct {
	Step     string         `json:"step"`
	Node     string         `json:"node"`
	Status   flow.Status    `json:"status"`
	Attempts int            `json:"attempts,omitzero" required:"false" doc:"Left out unless one has failed"`
	Result   jsontext.Value `json:"result,omitzero" required:"false" doc:"Left out if it has over 4 KiB"`
	Error    *flow.Error    `json:"error,omitempty" doc:"Of its latest attempt"`
	Covered  bool           `json:"covered,omitzero" required:"false" doc:"on_error has given a result in place of the error"`
	Wait     *Wait          `json:"wait,omitempty"`
}

// An ItemQuery selects items.
type ItemQuery struct {
	Node        string
	Only        flow.Status // failed, waiting, or "" for all
	From, Limit int
}

// itemSteps has, by the step of their fork and then by index, the steps inside items that the history knows of.
func (h *history) itemSteps() map[string]map[int][]*stepHistory {
	forks := map[string]map[int][]*stepHistory{}
	for _, step := range h.order {
		if fork, index, ok := splitAtItem(step.Step); ok {
			if forks[fork] == nil {
				forks[fork] = map[int][]*stepHistory{}
			}
			forks[fork][index] = append(forks[fork][index], step)
		}
	}
	return forks
}

// splitAtItem finds the outermost item that a step lies in. Unlike [flow.ItemOf], it passes over an [undo].
func splitAtItem(step string) (fork string, index int, ok bool) {
	for at, char := range step {
		if char != '[' {
			continue
		}
		number, _, _ := strings.Cut(step[at+1:], "]")
		if index, err := strconv.Atoi(number); err == nil {
			return step[:at], index, true
		}
	}
	return "", 0, false
}

// failedItems lists, by the step of their fork and in order, the items that have a step with an error.
func (h *history) failedItems() map[string][]int {
	failed := map[string][]int{}
	for fork, items := range h.itemSteps() {
		maps.DeleteFunc(items, func(_ int, steps []*stepHistory) bool {
			return !slices.ContainsFunc(steps, func(step *stepHistory) bool { return step.latestError() != nil })
		})
		failed[fork] = slices.Sorted(maps.Keys(items))
	}
	return failed
}

// A forkView is all that is known of one fork or loop of a run.
type forkView struct {
	flow.ItemPlan
	run  *store.Run
	read store.Reader
	node NodeView
	step string

	list, results []jsontext.Value
	known         map[int][]*stepHistory
	failed        []int
	parked        store.ParkedItems
	total         int
	passed        int // the items before this one have succeeded, unless they are parked
}

// Items lists some items of a fork, or turns of a loop, that lies inside no other.
func (r *Runner) Items(ctx context.Context, run *store.Run, q ItemQuery) (page Items, err error) {
	workflow, err := r.catalog.WorkflowOf(ctx, run)
	if err != nil {
		return page, err
	}
	f, isFork := &forkView{run: run, read: r.store.Read(ctx)}, false
	if workflow.Flow != nil {
		f.ItemPlan, isFork = workflow.Flow.ItemPlan(q.Node)
	}
	if !isFork {
		return page, refusal.NotFound.Errorf("the run's workflow has no fork or loop %.100q", q.Node)
	}
	var h history
	h.read(run.Record)
	if err := f.load(q.Node, &h); err != nil {
		return page, err
	}
	page = Items{Total: f.total, Failed: len(f.failed), Waiting: f.parked.Count, FailuresDropped: h.attemptsDropped}
	limit := max(min(q.Limit, stepsPerPage/max(len(f.Effects), 1)), 1)
	indexes, err := f.indexes(q.Only, q.From, limit+1)
	if err != nil || len(indexes) == 0 {
		return page, err
	}
	if len(indexes) > limit {
		indexes, page.Next = indexes[:limit], new(strconv.Itoa(indexes[limit]))
	}
	recorded, err := f.recorded(indexes)
	if err != nil {
		return page, err
	}
	parks, err := f.read.OpenParksOfItems(run.Seq, f.step, indexes, dueAfter(run), stepsPerPage)
	if err != nil {
		return page, err
	}
	waits, err := r.waitsOf(ctx, run, parks)
	for _, index := range indexes {
		page.Items = append(page.Items, f.item(index, recorded, waits))
	}
	return page, err
}

func (f *forkView) load(name string, h *history) (err error) {
	var source NodeView
	for _, node := range nodesNow(f.run, OutcomeOf(f.run.Record).Nodes, h) {
		switch node.Name {
		case name:
			f.node = node
		case f.Source:
			source = node
		}
	}
	if f.node.Attempts == 0 || h.byNode[name] == nil {
		return nil // it has not begun, or its guard was false
	}
	f.step = h.byNode[name].Step
	f.known, f.failed = h.itemSteps()[f.step], h.failedItems()[f.step]
	if f.parked, err = f.read.ParkedItems(f.run.Seq, f.step, dueAfter(f.run)); err != nil {
		return err
	}
	f.list, f.total = listOf(source)
	f.total = max(f.total, f.parked.End)
	for index, steps := range f.known {
		// A loop prints for a turn before it knows whether there is to be one.
		if slices.ContainsFunc(steps, func(step *stepHistory) bool { return !strings.HasSuffix(step.Step, "]") }) {
			f.total = max(f.total, index+1)
		}
	}
	switch {
	case f.node.Status == flow.StatusSucceeded && !f.node.Covered:
		results, count := listOf(f.node)
		if f.total = max(f.total, count); count == f.total { // otherwise unique has dropped some
			f.results = results
		}
		f.passed = f.total
	case f.Source == "":
		return f.countTurns()
	case f.run.Status == store.Waiting && f.parked.Count > 0 && !f.parked.CutShort:
		f.passed = f.total // a fork parks only once it has taken every item as far as it goes
	}
	return nil
}

// listOf gives the length of a node's result even if that is omitted.
func listOf(node NodeView) (list []jsontext.Value, length int) {
	if node.Length != nil {
		return nil, *node.Length
	}
	_ = json.Unmarshal(node.Result, &list) // what is no list has no items
	return list, len(list)
}

// countTurns finds how far a loop that is not over has come. Each turn but the last has succeeded.
func (f *forkView) countTurns() (err error) {
	const mostTurns = 1_000_000 // the highest max of a loop
	f.total += sort.Search(mostTurns, func(further int) bool {
		recorded, readErr := f.recorded([]int{f.total + further})
		if readErr != nil {
			err = readErr
		}
		return len(recorded) == 0
	})
	f.passed = f.total - 1
	return err
}

func (f *forkView) indexes(only flow.Status, from, limit int) (indexes []int, err error) {
	switch only {
	case flow.StatusFailed:
		first, _ := slices.BinarySearch(f.failed, from)
		return f.failed[first:min(first+limit, len(f.failed))], nil
	case flow.StatusWaiting:
		return f.read.ParkedIndexes(f.run.Seq, f.step, dueAfter(f.run), from, limit)
	}
	for index := from; index < f.total && len(indexes) < limit; index++ {
		indexes = append(indexes, index)
	}
	return indexes, nil
}

// recorded has, by step, the results of the items' effects. One that is large is nil.
func (f *forkView) recorded(indexes []int) (map[string]jsontext.Value, error) {
	var keys []store.Key
	var steps []string
	for _, index := range indexes {
		for _, effect := range f.Effects {
			step := effect.Step(f.step, index)
			for _, key := range effect.ResultKeys(step, f.run.Request.FirstVersion != 0) {
				keys, steps = append(keys, store.KeyOf(key)), append(steps, step)
			}
		}
	}
	found, err := f.read.StepsAmong(f.run.Seq, stepResultBytes, keys)
	results := map[string]jsontext.Value{}
	for i, key := range slices.Backward(keys) { // so that a step's first key wins
		if stored := found[key]; stored != nil {
			results[steps[i]] = stored.Value
		}
	}
	return results, err
}

func (f *forkView) item(index int, recorded map[string]jsontext.Value, waits []Wait) Item {
	item := Item{Index: index, Status: itemUnrecorded}
	if index < len(f.list) {
		item.Item = f.list[index]
	}
	decisive, finished := 0, 0
	for _, effect := range f.Effects {
		step := effect.Step(f.step, index)
		result, isRecorded := recorded[step]
		if isRecorded {
			item.stepNamed(step).Result = result
		}
		if effect.Decisive {
			decisive++
		}
		if effect.Decisive && isRecorded {
			finished++
		}
		if effect.Goal {
			item.Result = result
		}
	}
	if index < len(f.results) {
		item.Result = f.results[index]
	}
	if index < f.passed || decisive > 0 && finished == decisive {
		item.Status = flow.StatusSucceeded
	}
	for i, wait := range waits {
		if _, own, _ := splitAtItem(wait.Step); own == index {
			step := item.stepNamed(wait.Step)
			item.Status, step.Status, step.Wait = flow.StatusWaiting, flow.StatusWaiting, &waits[i]
		}
	}
	for _, known := range f.known[index] {
		_, isRecorded := recorded[known.Step]
		if len(known.Attempts) == 0 || isRecorded && known.Status != flow.StatusSucceeded {
			continue // it has only printed or parked, or the journal is ahead of the record
		}
		step := item.stepNamed(known.Step)
		step.Status, _ = statusNow(f.run, known.Step, known.Status)
		step.Attempts, step.Error = known.begun(), known.latestError()
		step.Covered = step.Error != nil && (known.Covered || known.Handled)
		if known.Status == flow.StatusFailed && (!known.Handled || f.node.Covered) && !flow.IsUndo(strings.TrimPrefix(known.Step, f.step)) {
			item.Status = flow.StatusFailed
		}
	}
	return item
}

// stepNamed adds the step, as one that has succeeded, if the item lacks it.
func (item *Item) stepNamed(name string) *ItemStep {
	at := slices.IndexFunc(item.Steps, func(step ItemStep) bool { return step.Step == name })
	if at < 0 {
		at, item.Steps = len(item.Steps), append(item.Steps, ItemStep{Step: name, Node: flow.NodeOf(name), Status: flow.StatusSucceeded})
	}
	return &item.Steps[at]
}
