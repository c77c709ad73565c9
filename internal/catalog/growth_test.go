package catalog

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/store"
)

// WantGrowth fails the test if eight times a small size allocates more than most times the bytes.
// prepare sets up a size, and returns the work to measure.
func WantGrowth(t *testing.T, small int, most float64, prepare func(size int) func()) {
	t.Helper()
	var allocated [2]float64
	for i, size := range []int{small, 8 * small} {
		work := prepare(size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		allocated[i] = float64(after.TotalAlloc - before.TotalAlloc)
	}
	if ratio := allocated[1] / allocated[0]; ratio > most {
		t.Errorf("eight times the size allocates %.1f times the bytes (%.0f, then %.0f)", ratio, allocated[0], allocated[1])
	}
}

const Linear, constant = 11, 2

func newOffline() *Catalog { return New(Config{Limits: limits.Default()}) }

// filled returns a catalog with size workflows, and a rule for each.
func filled(t *testing.T, size int) *Catalog {
	c := newOffline()
	for i := range size {
		for j, draft := range []Draft{
			{Kind: KindWorkflow, Origin: fmt.Sprintf("workflows/w%d.yaml", i), Source: []byte(`{nodes: {out: {body: 1}}}`)},
			{Kind: KindRule, Origin: fmt.Sprintf("rules/r%d.yaml", i), Source: fmt.Appendf(nil, `{topic: in, match: "true", run: w%d}`, i)},
		} {
			entry, err := c.compile(draft, auth.Admin)
			if err != nil {
				t.Fatal(err)
			}
			entry.Revision = int64(2*i + j + 1)
			c.at.Load().file(entry, entry.Revision)
			c.at.Load().revision = entry.Revision
		}
	}
	return c
}

func TestDeletingAProjectGrowsLinearly(t *testing.T) {
	WantGrowth(t, 25, Linear, func(size int) func() {
		c := filled(t, size)
		return func() {
			if report := c.newPlan(projectCaller).follow(&Project{}); report.Changed != 2*size {
				t.Fatalf("%d of %d were deleted", report.Changed, 2*size)
			}
		}
	})
}

func TestALookupCostsTheSameInALargerCatalog(t *testing.T) {
	for name, look := range map[string]func(*Catalog){
		"misfits": func(c *Catalog) { _ = c.Misfits(specOf[*Workflow](c.Get(KindWorkflow, auth.Admin, "w1"))) },
		"users":   func(c *Catalog) { c.newPlan(projectCaller).usersOf(adminName(KindWorkflow, "w1")) },
		"rules":   func(c *Catalog) { c.Page(KindRule, auth.Admin, store.Page{Before: 40, Limit: 10}) },
		"pools":   func(c *Catalog) { c.Pools("", store.Page{Before: 40, Limit: 10}, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			WantGrowth(t, 25, constant, func(size int) func() {
				c := filled(t, size)
				return func() {
					for range 100 {
						look(c)
					}
				}
			})
		})
	}
}

func TestPagesFollowChangesAndDeletions(t *testing.T) {
	c, revisions := newOffline(), map[string]int64{}
	for revision := int64(1); revision <= 500; revision++ {
		name, deleted := fmt.Sprint(revision*revision%37), revision%3 == 0
		c.at.Load().file(&Entry{Definition: &store.Definition{Name: adminName(KindSecret, name), Revision: revision, Deleted: deleted}}, revision)
		if revisions[name] = revision; deleted {
			delete(revisions, name)
		}
		var listed []int64
		for page := (store.Page{Limit: 4}); ; page.Before = listed[len(listed)-1] {
			entries := c.Page(KindSecret, auth.Admin, page)
			if len(entries) == 0 {
				break
			}
			for _, entry := range entries {
				listed = append(listed, entry.Revision)
			}
		}
		if slices.Reverse(listed); !slices.Equal(listed, slices.Sorted(maps.Values(revisions))) {
			t.Fatalf("after revision %d the pages hold %v, want those of %v", revision, listed, revisions)
		}
	}
}
