package main

import (
	"cmp"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var searchBenchmarks = []func() error{benchSearch, benchSearchWrites}

var searchRuns = flag.Int("search-runs", 1_000_000, "how many runs the search section stores")

// searchProject gives two workflows nearly half of the runs each, so that large filters can have nothing in common. One run in 50 fails.
var searchProject = []string{
	"workflows/four", fourNodes, "rules/first", `{topic: in, match: "ai % 100 < 49", run: four}`,
	"workflows/other", fourNodes, "rules/second", `{topic: in, match: "ai % 100 >= 49 and ai % 100 < 98", run: other}`,
	"workflows/fails", `{params: {ai: int}, nodes: {a: {body: "throw new Error('no')"}}}`, "rules/broken", `{topic: in, match: "ai % 100 >= 98", run: fails}`,
	"pools/shut", `slots: 0`, "workflows/stuck", "pool: shut" + fourNodes, "rules/stuck", `{topic: held, match: "true", run: stuck}`,
	"workflows/rare", `nodes: {a: {body: 1}}`, "workflows/parent", `nodes: {a: {call: {workflow: rare}}}`,
}

func benchSearch() error {
	for _, store := range stores {
		err := store.with(func(database string) error {
			return withProcess(searchProject, func(p *instance) error { return searchIn(p, store.name) }, "--db="+database)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fillForSearch stores the runs in ten parts, and returns the time before each part and after the last.
func fillForSearch(p *instance, count int) (times []string, _ error) {
	p.randomIDs = true
	now := func() string { return time.Now().UTC().Format(time.RFC3339Nano) }
	times = append(times, now())
	if _, err := p.do("POST", "/v1/workflows/parent/runs", "application/json", `{"id": "oldest"}`); err != nil {
		return nil, err
	}
	for part := range 10 {
		first, end := part*count/10, (part+1)*count/10
		if err := errors.Join(p.sendAll("in", first, end), p.awaitFinished(2+end)); err != nil {
			return nil, err
		}
		times = append(times, now())
	}
	// One in a hundred more stay queued.
	return times, errors.Join(p.sendAll("held", count, count+count/100), await("the queue to fill", func() (bool, error) {
		var pool struct{ Queued int }
		err := p.get("/v1/pools/shut", &pool)
		return pool.Queued == count/100, err
	}))
}

// combinations gives a path for each way to choose at most one query from each list.
func combinations(route string, choices ...[]string) []string {
	paths := []string{route + "?limit=100"}
	for _, queries := range choices {
		for _, path := range slices.Clone(paths) {
			for _, query := range queries {
				paths = append(paths, path+"&"+query)
			}
		}
	}
	return paths
}

// A timedList is the usual time of a list's first page.
type timedList struct {
	path  string
	items int
	took  time.Duration
}

func (p *instance) timeList(path string) (timedList, error) {
	var page struct{ Items []struct{} }
	err, times := p.get(path, &page), make([]time.Duration, 5)
	for i := 0; i < len(times) && err == nil; i++ {
		started := time.Now()
		_, err = p.do("GET", path, "", "")
		times[i] = time.Since(started)
	}
	return timedList{path, len(page.Items), percentile(times, 50)}, err
}

func searchIn(p *instance, store string) error {
	count := *searchRuns
	times, err := fillForSearch(p, count)
	if err != nil {
		return err
	}
	var old struct{ Items []storedRun }
	if err := p.get("/v1/runs?q="+p.messageID(7), &old); err != nil || len(old.Items) != 1 {
		return errors.Join(err, fmt.Errorf("a message id found %d runs", len(old.Items)))
	}
	t := newTable(fmt.Sprintf("Searching %d runs on %s", count, store), "q", "runs found", "time")
	var slowest time.Duration
	for _, search := range []struct {
		what, text string
		runs       int
	}{
		{"an old run's parameter", "7", 1}, {"its message id", p.messageID(7), 1}, {"the start of its id", old.Items[0].ID[:12], 1},
		{"what no run has", "A-4711", 0}, {"what most runs have", "20", 100},
	} {
		list, err := p.timeList("/v1/runs?q=" + url.QueryEscape(search.text))
		if err != nil || list.items != search.runs {
			return errors.Join(err, fmt.Errorf("%s found %d runs, not %d", search.what, list.items, search.runs))
		}
		t.add(search.what, list.items, list.took)
		slowest = max(slowest, list.took)
	}
	t.print()
	summary.add(fmt.Sprintf("the slowest search of %d runs, on %s", count, store), "", slowest.Round(time.Millisecond), "≤ 2s")
	return timeLists(p, store, times)
}

func timeLists(p *instance, store string, times []string) error {
	workflows := []string{"workflow=four", "workflow=fails", "workflow=rare", "workflow=none"}
	rules := []string{"rule=first", "rule=second", "rule=broken", "rule=none"}
	since := []string{"since=" + times[9], "since=2999-01-01"}
	periods := append([]string{"until=" + times[1], "until=" + times[0], "since=" + times[4] + "&until=" + times[5]}, since...)
	t := newTable("The first page of every combination of filters, on "+store, "list", "combinations", "median", "slowest", "which is")
	for _, paths := range [][]string{
		combinations("/v1/runs", workflows, rules, []string{"status=succeeded", "status=failed", "status=canceled", "status=queued"}, periods),
		combinations("/v1/runs", []string{"parent=oldest"}, workflows, periods),
		combinations("/v1/audit", rules, []string{"outcome=triggered", "outcome=duplicate"}, []string{"kind=match", "kind=rule"}, []string{"message_id=" + p.messageID(7)}),
		combinations("/v1/failures", workflows, rules, []string{"kind=run", "kind=record"}, []string{"code=script", "code=http"}, since),
	} {
		lists := make([]timedList, len(paths))
		for i, path := range paths {
			var err error
			if lists[i], err = p.timeList(path); err != nil {
				return err
			}
		}
		slices.SortFunc(lists, func(a, b timedList) int { return cmp.Compare(b.took, a.took) })
		route, query, _ := strings.Cut(lists[0].path, "?")
		t.add(route, len(lists), lists[len(lists)/2].took, lists[0].took, query)
		summary.add(fmt.Sprintf("the slowest of %d filters of %s, on %s", len(lists), route, store), "", lists[0].took.Round(time.Millisecond), "≤ 50ms")
	}
	t.print()
	return nil
}

// withoutSearch gives a store only the indexes that it would need if runs could not be searched.
const withoutSearch = `DROP INDEX ended_by_block; DROP INDEX ended_by_workflow; DROP INDEX ended_by_rule; DROP INDEX runs_by_rule;
	CREATE INDEX ended_by_time ON ended_runs (finished_at); CREATE INDEX runs_by_rule ON runs (owner, rule, seq) WHERE rule <> ''`

func benchSearchWrites() error {
	t := newTable("What search costs the write path: runs a second, the best of nine turns", "store", "without its indexes", "with them", "ratio")
	for _, store := range stores {
		err := store.with(func(plainDatabase string) error {
			return store.with(func(database string) error {
				return withProcess(fourNodeProject, func(plain *instance) error {
					return withProcess(fourNodeProject, func(searchable *instance) error {
						best, err := compareWrites(plain, plainDatabase, searchable)
						share := fmt.Sprintf("%.2f×", best[1]/best[0])
						t.add(store.name, best[0], best[1], share)
						summary.add("runs a second with the indexes of search, on "+store.name, "without them", share, "≥ 0.95×")
						return err
					}, "--db="+database)
				}, "--db="+plainDatabase)
			})
		})
		if err != nil {
			return err
		}
	}
	t.print()
	return nil
}

func compareWrites(plain *instance, plainDatabase string, searchable *instance) (best [2]rate, _ error) {
	driver, address := "pgx", plainDatabase
	if address == "" {
		driver, address = "sqlite", "file:"+filepath.Join(plain.data, "pollen.db")+"?_busy_timeout=10000"
	}
	db, err := sql.Open(driver, address)
	if err != nil {
		return best, err
	}
	_, err = db.Exec(withoutSearch)
	count, err := *searchRuns/50, errors.Join(err, db.Close())
	for sent := 0; sent < 9*count && err == nil; sent += count {
		for i, p := range []*instance{plain, searchable} {
			r, rateErr := rateOf(count, 2, 100,
				func(first, end int) error { return p.send("in", sent+first, sent+end) },
				func() error { return p.awaitFinished(sent + count) })
			best[i], err = max(best[i], r), errors.Join(err, rateErr)
		}
	}
	return best, err
}
