package store

import "slices"

// mostFollowed bounds what an operation writes with each batch, and what it takes to show it.
const mostFollowed = 1000

// Followed is the first runs that an operation has queued, each with the life that it gave them. Looking them
// up tells how they have ended, so no run has to report to its operation.
type Followed struct {
	Runs     []byte `json:"runs,omitzero"`
	Undoings []byte `json:"undoings,omitzero"` // the runs whose undoing it has taken up
	Count    int    `json:"count,omitzero"`
}

// Add follows as many of some runs as there is room for.
func (f *Followed) Add(runs []WorkItem, undoing bool) {
	if runs = runs[:min(len(runs), mostFollowed-f.Count)]; len(runs) == 0 {
		return
	}
	packed := &f.Runs
	if undoing {
		packed = &f.Undoings
	}
	*packed, f.Count = pack(append(unpack(*packed), runs...)), f.Count+len(runs)
}

// A RunTally says how the runs that an operation follows stand now.
type RunTally struct {
	Counted    int  `json:"counted" doc:"The runs that it has started or resumed, up to the first 1,000, less those that are no longer kept"`
	Succeeded  int  `json:"succeeded" doc:"An undo that was redriven counts once its run is undone"`
	Failed     int  `json:"failed"`
	Canceled   int  `json:"canceled"`
	Unfinished int  `json:"unfinished"`
	Retried    int  `json:"retried" doc:"They failed or were canceled, and have been taken up again since"`
	Partial    bool `json:"partial,omitzero" required:"false" doc:"It has acted on more items, whose runs are not counted"`
}

// TallyOf counts an operation's runs by how they stand. It is nil if there are none.
func (r Reader) TallyOf(o *Operation) (*RunTally, error) {
	followed := o.Progress.Followed
	undoings := unpack(followed.Undoings)
	items := slices.Concat(undoings, unpack(followed.Runs))
	if len(items) == 0 {
		return nil, nil
	}
	outlines, err := r.RunOutlines(RunFilter{Owner: o.Owner}, seqsOfItems(items))
	bySeq := make(map[int64]*RunOutline, len(outlines))
	for _, run := range outlines {
		bySeq[run.Seq] = run
	}
	tally := &RunTally{Partial: followed.Count == mostFollowed && o.Progress.Done > mostFollowed}
	for i, item := range items {
		if run := bySeq[item.Seq]; run != nil {
			tally.add(run, item.Life, i < len(undoings))
		}
	}
	return tally, err
}

func (t *RunTally) add(run *RunOutline, life int, undoing bool) {
	t.Counted++
	switch {
	case run.Life > life:
		t.Retried++
	case !run.Status.Finished():
		t.Unfinished++
	case run.Status == Succeeded || undoing && run.Undo != UndoStuck:
		t.Succeeded++
	case run.Status == Failed || undoing:
		t.Failed++
	default:
		t.Canceled++
	}
}
