package api

import (
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/store"
)

// answerCopies is how often stored data is in memory on its way out: in the driver, in its row, in its view, and twice as the answer grows.
const answerCopies = 5

// firstLook is the size of a page that may be read before the request holds memory for it.
const firstLook = 256 << 10

// fetchWithinBudget reads a page of up to pageBytes. Most pages are small and must not wait behind
// large work, so it asks for little at first, and reads the page again if that was too little.
func fetchWithinBudget[S any](r *request, page store.Page, fetch func(store.Page) ([]S, error)) ([]S, error) {
	for page.Bytes = firstLook; ; {
		found, err := fetch(page)
		if err != nil {
			return nil, err
		}
		size := 0
		for _, item := range found {
			if sized, ok := any(item).(store.Sized); ok {
				size += sized.Size()
			}
		}
		if size < page.Bytes || size >= pageBytes || len(found) == page.Limit {
			return found, r.hold(answerCopies * size)
		}
		page.Bytes = min(max(2*size, size/len(found)*page.Limit*5/4), pageBytes)
		memory.In(r.Context()).Close()
		if err := r.hold(answerCopies * page.Bytes); err != nil {
			return nil, err
		}
	}
}

// readRuns waits for memory before it reads a page, since even one run may have tens of megabytes.
func (s *server) readRuns(r *request, filter store.RunFilter, page store.Page) ([]*store.Run, error) {
	return s.store.Read(r.Context()).RunsWithin(filter, page, func(size int) error { return r.hold(answerCopies * size) })
}

// holdRun waits for the memory that showing a run takes.
func (s *server) holdRun(r *request, id string) error {
	size, err := s.Runner.Size(r.Context(), r.who.Owner, id)
	if err != nil {
		return err
	}
	return r.hold(answerCopies * size)
}
