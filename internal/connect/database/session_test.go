package database_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/memory"
	"github.com/pollen-flow/pollen/internal/servicetest"
	"github.com/pollen-flow/pollen/value"
)

func TestAListIsOneTransaction(t *testing.T) {
	on(t, everywhere, func(s *shop) {
		s.stock()
		remove := map[string]string{"query": "delete from items where id = #{id}", "rows": "none"}
		s.wantState([]any{remove, "insert into items (id) values (2)"}, "all", `{"id": 1}`, "23505", "statement 2: ")
		s.wantState([]any{remove, "select id from items"}, "one", `{"id": 1}`, "21000", "limit 1")
		s.wantState("delete from items returning id", "one", "", "21000", "limit 1")
		s.want([]any{remove, "delete from items where id = 2; select count(*) as n from items"}, "one", `{"id": 1}`, `[{"affected":1},{"n":2}]`)
		s.want([]any{"savepoint a", "delete from items", "rollback to a", "select count(*) as n from items"}, "one", "", `[null,null,null,{"n":2}]`)
		s.wantState([]any{"create table twice (id int)", "create table twice (id int)"}, "none", "", s.pick("42P07", "42S01", "42000"), "twice")
	})
}

func TestATriggersBodyIsOneStatement(t *testing.T) {
	on(t, "postgres mysql sqlite", func(s *shop) {
		s.stock()
		const body = "begin insert into gone values (case when old.id > 0 then old.id end); insert into gone values (0); "
		s.must("create table gone (id int);" + s.pick(
			"create function note() returns trigger language plpgsql as $$ "+body+"return old; end $$; create trigger note after delete on items for each row execute function note();",
			"create trigger note after delete on items for each row "+body+"if false then delete from gone; end if; end;",
			"create trigger note after delete on items "+body+"end;") + "delete from items where id = 3")
		s.want("select id from gone order by id", "all", "", `[{"id":0},{"id":3}]`)
	})
}

func TestStates(t *testing.T) {
	on(t, everywhere, func(s *shop) {
		s.stock()
		s.must("create table lines_ (item int not null, qty int check (qty > 0), foreign key (item) references items (id))")
		s.wantState("insert into items (id, name) values (9, 'jam')", "none", "", "23505", "name")
		s.wantState("insert into lines_ values (9, 1)", "none", "", "23503", "")
		s.wantState("insert into lines_ values (null, 1)", "none", "", "23502", "item")
		s.wantState("insert into lines_ values (1, 0)", "none", "", "23514", "qty")
		s.wantState("select * from nothing_", "all", "", "42P01", "nothing_")
		s.wantState("select colour from items", "all", "", "42703", "colour")
		s.wantState("selct 1", "all", "", s.pick("42601", "42000", "42000"), "selct")
		s.wantState("select a.id, b.id from items a, items b where false", "all", "", "42701", `two columns are named "id"`)
		record := s.node(s.Context(), "insert into items (id) values (1)", "none", "", `on_error: "error.code + ' ' + error.state"`)
		if record.Result != "sql 23505" {
			s.Errorf("on_error gave %v, %v", record.Result, record.Error)
		}
	})
}

func TestATableMayChange(t *testing.T) {
	on(t, everywhere, func(s *shop) {
		s = s.alone()
		const query = "select * from t where id = #{id}"
		s.must("create table t (id int); insert into t values (1)")
		s.want(query, "one", `{"id": "1"}`, `{"id":1}`)
		s.must("alter table t add column price int default 2")
		s.want(query, "one", `{"id": "1"}`, `{"id":1,"price":2}`)
		s.must("drop table t; create table t (id text); insert into t values ('a')")
		s.want(query, "one", `{"id": "a"}`, `{"id":"a"}`)
	})
}

func TestNothingOfASessionReachesTheNextQuery(t *testing.T) {
	on(t, everywhere, func(s *shop) {
		s = s.alone()
		set := s.pick("set work_mem = '77MB'", "set @a = 1, div_precision_increment = 7", "pragma cache_size = 77")
		show := s.pick("show work_mem", "select @@div_precision_increment as n", "pragma cache_size")
		usual := string(value.Marshal(s.node(s.Context(), show, "one", "", "").Result))
		if changed := s.node(s.Context(), set+";"+show, "one", "", ""); !strings.Contains(value.Text(changed.Result), "7") || strings.Contains(usual, "7") {
			s.Fatalf("the setting was %s, and then %v, %v", usual, changed.Result, changed.Error)
		}
		for _, change := range []string{set, s.pick("select set_config('work_mem', '77MB', false)", set, set)} {
			s.must(change)
			s.want(show, "one", "", usual)
		}
		for range 2 {
			s.want("create temporary table scratch (id int); insert into scratch values (#{1}); select id from scratch", "one", "", `{"id":1}`)
		}
	})
}

func TestAProcedureCannotLeaveATransactionOpen(t *testing.T) {
	on(t, "mysql", func(s *shop) {
		s = s.alone()
		s.must("create procedure careless() begin start transaction; select 1 as n; end")
		s.want("call careless()", "one", "", `{"n":1}`)
		s.want("select @@in_transaction as n", "one", "", `{"n":0}`)
	})
}

// running counts the sessions in which a query of sleep is under way.
func (s *shop) running() string {
	return s.pick("select count(*) as n from pg_stat_activity where datname = current_database() and state = 'active' and query like 'select pg_sleep%'",
		"select count(*) as n from information_schema.processlist where db = database() and info like 'select benchmark%'", "")
}

// endless is a query that takes far longer than any test. MariaDB's own sleep would notice by itself that the client has gone.
func (s *shop) endless() string {
	return s.pick("select pg_sleep(3600)", "select benchmark(100000000000, md5('a'))", "with recursive r(n) as (select 1 union all select n + 1 from r) select n from r where n < 2")
}

// start runs a query beside the test.
func (s *shop) start(ctx context.Context, query any) <-chan *flow.Record {
	done := make(chan *flow.Record, 1)
	go func() { done <- s.node(ctx, query, "all", "", "") }()
	return done
}

func TestACancellationStopsTheQuery(t *testing.T) {
	on(t, servers, func(s *shop) {
		s.stock()
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		done := s.start(ctx, []string{"delete from items", s.endless()})
		s.eventually(s.running(), `{"n":1}`)
		cancel()
		if failure := (<-done).Error; failure == nil || failure.Code != flow.CodeCanceled {
			s.Errorf("got %v", failure)
		}
		s.eventually(s.running(), `{"n":0}`)
		s.want("delete from items", "none", "", `{"affected":4}`)
	})
}

func TestATimeoutStopsTheQuery(t *testing.T) {
	on(t, everywhere, func(s *shop) {
		s = s.alone()
		if failure := s.node(s.Context(), s.endless(), "all", "", "timeout: 200ms").Error; failure == nil || failure.Code != flow.CodeTimeout || !failure.Recoverable {
			s.Errorf("got %#v", failure)
		}
		s.want("select 1 as n", "one", "", `{"n":1}`)
	})
}

func TestALostConnectionIsRecoverable(t *testing.T) {
	on(t, servers, func(s *shop) {
		s = s.alone()
		record := s.node(s.Context(), s.pick("select pg_terminate_backend(pg_backend_pid())", "kill connection_id()", ""), "all", "", "retry: {max: 1, interval: 1}")
		if record.Error == nil || !record.Error.Recoverable || record.Node("q").Attempts != 2 {
			s.Errorf("got %#v", record.Error)
		}
		s.want("select 1 as n", "one", "", `{"n":1}`)
	})
}

func TestSessionsThatAFailoverLeavesReadOnlyAreDropped(t *testing.T) {
	on(t, "postgres", func(s *shop) {
		s.stock()
		servicetest.AlterDatabase(s.T, s.source.Address, "SET default_transaction_read_only = on")
		s = open(s.T, s.source)
		const write = "delete from items where id = 1"
		// Two queries at once leave two such sessions in the pool.
		first, second := s.start(s.Context(), []string{"select pg_sleep(0.1)"}), s.start(s.Context(), []string{"select pg_sleep(0.1)"})
		<-first
		<-second
		servicetest.AlterDatabase(s.T, s.source.Address, "RESET default_transaction_read_only")
		if failure := s.node(s.Context(), write, "none", "", "").Error; failure == nil || failure.State != "25006" || !failure.Recoverable {
			s.Fatalf("an old session gave %#v", failure)
		}
		s.want(write, "none", "", `{"affected":1}`)
	})
}

func TestADeadlockIsRecoverable(t *testing.T) {
	on(t, "postgres mysql", func(s *shop) {
		s.stock()
		// Each takes its first row, and then waits until the other has done so too.
		s.must("create sequence arrived" + s.pick("", " nocache", ""))
		meet := s.pick("do $$ begin perform nextval('arrived'); while (select last_value from arrived) < 2 loop perform pg_sleep(0.01); end loop; end $$",
			"begin not atomic do nextval(arrived); while (select next_not_cached_value from arrived) < 3 do do sleep(0.01); end while; end", "")
		cross := func(first, second string) <-chan *flow.Record {
			return s.start(s.Context(), []string{"update items set code = 'a' where id = " + first, meet, "update items set code = 'b' where id = " + second})
		}
		a, b := cross("1", "2"), cross("2", "1")
		victim, other := (<-a).Error, (<-b).Error
		if victim == nil {
			victim, other = other, victim
		}
		if other != nil || victim == nil || !victim.Recoverable || victim.State != s.pick("40P01", "40001", "") {
			s.Errorf("got %#v and %#v", victim, other)
		}
	})
}

func TestSQLiteWritersTakeTurns(t *testing.T) {
	on(t, "sqlite", func(s *shop) {
		s.must("create table counter (n int); insert into counter values (0)")
		var writers sync.WaitGroup
		for range 20 {
			writers.Go(func() {
				if failure := s.node(s.Context(), []string{"select n from counter", "update counter set n = n + 1"}, "all", "", "retry: {max: 20}").Error; failure != nil {
					s.Error(failure)
				}
			})
		}
		writers.Wait()
		s.want("select n from counter", "one", "", `{"n":20}`)
		s.want("pragma journal_mode", "one", "", `{"journal_mode":"wal"}`)

		ctx, cancel := context.WithCancel(s.Context())
		done := make(chan *flow.Record)
		go func() {
			done <- s.node(ctx, []string{"delete from counter", s.endless()}, "none", "", "retry: {max: 1000}")
		}()
		servicetest.Eventually(s, "the file to be busy", func() bool {
			failure := s.node(s.Context(), "update counter set n = n", "none", "", "").Error
			return failure != nil && failure.Recoverable && failure.State == "55P03"
		})
		s.want("select n from counter", "one", "", `{"n":20}`)
		cancel()
		<-done
	})
}

func TestSQLiteStaysInItsFile(t *testing.T) {
	on(t, "sqlite", func(s *shop) {
		other := filepath.Join(s.TempDir(), "other.db")
		// A flow refuses these when it is loaded, so they go to the database itself.
		for _, text := range []string{"attach ? as other", "attach '" + other + "' as other", "vacuum into ?", "pragma temp_store_directory = '" + filepath.Dir(other) + "'"} {
			_, err := s.db.Query(s.Context(), flow.Query{Statements: []flow.Statement{{Text: text, Params: []value.Value{other}, Rows: flow.NoRows}}})
			if _, missing := os.Stat(other); err == nil || !strings.Contains(err.Error(), "authoriz") || missing == nil {
				s.Errorf("%s: got %v, and of the file %v", text, err, missing)
			}
		}
		s.must("create table t (id int)")
		s.must("VACUUM;")
	})
}

// many gives more rows than could ever be read.
func (s *shop) many() string {
	return s.pick("select generate_series(1, 100000000000) as n", "select seq as n from seq_1_to_100000000000", "with recursive r(n) as (select 1 union all select n + 1 from r) select n from r")
}

func TestALargeResultFailsWhileItIsRead(t *testing.T) {
	on(t, everywhere, func(s *shop) {
		s = s.alone()
		s.stock()
		s.limits.ValueBytes = 100_000
		huge := s.pick("repeat('a', 5000000)", "repeat('a', 5000000)", "hex(zeroblob(2500000))")
		for _, query := range []string{s.many(), "select " + huge, "delete from items returning " + huge} {
			if failure := s.node(s.Context(), query, "all", "", "").Error; failure == nil || failure.Code != flow.CodeLimit || !strings.Contains(failure.Message, "100000 bytes") {
				s.Errorf("%s: got %#v", query, failure)
			}
		}
		s.wantState(s.many(), "one", "", "21000", "limit 1")
		s.want("select count(*) as n from items", "one", "", `{"n":4}`)
	})
}

func TestAResultIsChargedToItsShare(t *testing.T) {
	on(t, "sqlite", func(s *shop) {
		s = s.alone()
		budget := memory.New(1 << 20)
		first, second := budget.ForRun(), budget.ForRun()
		query := flow.Query{Statements: []flow.Statement{{Text: s.many() + " limit 100000", Rows: flow.AllRows}}}
		results, err := s.db.Query(first.Into(s.Context()), query)
		servicetest.Must(s, err)
		if rows := results[0].([]value.Value); len(rows) != 100_000 || value.Text(rows[99_999]) != `{"n":100000}` {
			s.Fatalf("got %d rows", len(rows))
		}
		// The first has overdrawn the budget, so a share that cannot wait gets nothing.
		if err := budget.ForRequest(1).Hold(s.Context(), 4<<20); err == nil {
			s.Error("the result took none of the budget")
		}
		first.Close()
		_, err = s.db.Query(second.Into(s.Context()), query)
		servicetest.Must(s, err)
	})
}

func TestCloseLetsAQueryFinish(t *testing.T) {
	on(t, "postgres", func(s *shop) {
		closing := s.alone()
		s.must("create table gate (id int)")
		done := closing.start(s.Context(), "do $$ begin while not exists (select from gate) loop perform pg_sleep(0.01); end loop; end $$")
		const sessions = "select count(*) as n from pg_stat_activity where datname = current_database() and query like 'do $$%'"
		s.eventually(sessions, `{"n":1}`)
		closing.db.Close()
		s.must("insert into gate values (1)")
		if failure := (<-done).Error; failure != nil {
			s.Error(failure)
		}
		s.eventually(sessions, `{"n":0}`)
		if failure := closing.node(s.Context(), "select 1", "all", "", "").Error; failure == nil || !failure.Recoverable {
			s.Errorf("after Close, got %#v", failure)
		}
	})
}

func TestManyQueriesShareAPooler(t *testing.T) {
	on(t, "pgbouncer", func(s *shop) {
		s.stock()
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() {
				for range 20 {
					s.want("select name from items where id = #{id}", "one", `{"id": 1}`, `{"name":"jam"}`)
					s.want([]string{"select #{id} as a", "select #{id} + 1 as b"}, "one", `{"id": 1}`, `[{"a":1},{"b":2}]`)
				}
			})
		}
		readers.Wait()
	})
}
