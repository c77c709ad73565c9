package store

import (
	"cmp"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func openForTest(t *testing.T, folder string) *Store {
	s, err := OpenSQLite(t.Context(), folder, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() }) // a test may have closed it
	return s
}

func TestEveryListReadsAnIndexInOrder(t *testing.T) {
	s := openForTest(t, t.TempDir())
	unindexed := regexp.MustCompile(`^SCAN (audit|[srle])\b|TEMP B-TREE|AUTOMATIC`)
	check := func(query string, args []any) {
		t.Helper()
		steps, err := rows(s.Read(t.Context()), func(step *string) []any { return []any{new(int), new(int), new(int), step} }, "EXPLAIN QUERY PLAN "+query, args...)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range steps {
			if unindexed.MatchString(*step) {
				t.Errorf("%s\nhas the step %s", query, *step)
			}
		}
	}
	either := []string{"", "x"}
	for _, page := range []Page{{Limit: 10}, {Before: 5, Limit: 10}} {
		for _, rule := range either {
			for _, other := range either {
				for _, status := range append([]Status{""}, Statuses...) {
					filter := RunFilter{Owner: "o", Workflow: cmp.Or(other, rule), Rule: rule, Status: status, Since: time.Now()}
					check(filter.selection(page))
					check(filter.among(s.database, runColumns, []int64{1}))
				}
				for _, outcome := range []string{"", "triggered", "loop"} {
					for _, kind := range []string{"", "match", "rule"} {
						check(AuditFilter{Owner: "o", Rule: rule, MessageID: other, Outcome: outcome, Kind: kind}.query(page))
					}
				}
			}
		}
	}
}

func TestBothDatabasesHaveTheSameMigrations(t *testing.T) {
	names := func(folder string) (names []string) {
		files, err := migrations.ReadDir("migrations/" + folder)
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			text, _ := migrations.ReadFile("migrations/" + folder + "/" + file.Name())
			for _, match := range regexp.MustCompile(`CREATE (?:UNIQUE )?(?:TABLE|INDEX) (\w+)`).FindAllSubmatch(text, -1) {
				names = append(names, file.Name()+" "+string(match[1]))
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	// On SQLite a file lock does the work of the heartbeats, and no answer to a commit is lost.
	postgres := slices.DeleteFunc(names("postgres"), func(name string) bool {
		return strings.HasSuffix(name, " instances") || strings.HasSuffix(name, " receipts")
	})
	// SQLite has no sequences.
	if sqlite := slices.DeleteFunc(names("sqlite"), func(name string) bool { return strings.HasSuffix(name, " numbers") }); len(sqlite) == 0 || !slices.Equal(sqlite, postgres) {
		t.Errorf("SQLite has %q\nPostgreSQL has %q", sqlite, postgres)
	}
}

func TestAStoreThatIsInUseOrFromALaterVersionIsRefused(t *testing.T) {
	folder := t.TempDir()
	s := openForTest(t, folder)
	if _, err := OpenSQLite(t.Context(), folder, slog.Default()); err == nil || !strings.Contains(err.Error(), "another pollen") {
		t.Errorf("opening it twice gave %v", err)
	}
	if _, err := s.database.(*sqliteDatabase).writes.Exec(`INSERT INTO pollen_migration (version_id, is_applied) VALUES (9999, TRUE)`); err != nil {
		t.Fatal(err)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenSQLite(t.Context(), folder, slog.Default()); err == nil || !strings.Contains(err.Error(), "upgrade pollen") {
		t.Errorf("opening a later format gave %v", err)
	}
}
