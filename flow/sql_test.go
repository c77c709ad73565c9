package flow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/value"
)

// A scribe is a database that notes its queries, and gives no rows.
type scribe struct {
	flow.Connections // only Database is called
	dialect          flow.Dialect
	queries          []flow.Query
	fail             func() error
}

func (s *scribe) Database(context.Context, string) (flow.Database, error) { return s, nil }
func (*scribe) Pace(string) flow.Pace                                     { return nil }
func (s *scribe) Dialect() flow.Dialect                                   { return s.dialect }

func (s *scribe) Query(_ context.Context, query flow.Query) ([]value.Value, error) {
	if s.queries = append(s.queries, query); s.fail != nil {
		if err := s.fail(); err != nil {
			return nil, err
		}
	}
	return make([]value.Value, len(query.Statements)), nil
}

func (s *scribe) sent() string {
	var lines []string
	for _, query := range s.queries {
		for _, statement := range query.Statements {
			lines = append(lines, statement.Text+" "+value.Text(statement.Params))
		}
	}
	return strings.Join(lines, "; ")
}

// withQuery is a flow whose query starts at line 6, column 14.
func withQuery(query string) string {
	return "params: {v: {type: any, default: 1}}\nnodes:\n  q:\n    sql:\n      connection: shop\n      query: " + query + "\n"
}

func TestSQLThatIsRefusedAtLoad(t *testing.T) {
	for query, want := range map[string]string{
		`"select * from #{v}"`:                      "6:29: #{v} is a value, and cannot be the name of a table",
		`"select * from log_#{v}"`:                  "6:33: #{v} is a value, and cannot be the name",
		`"select t.#{v} from t"`:                    "6:24: #{v} is a value, and cannot be the name",
		`"update t set #{v} = 1"`:                   "6:28: #{v} is a value, and cannot be the name",
		`"select a from t order by #{v}"`:           "6:40: #{v} is a value, and cannot name a column or a direction; choose with case",
		`"select a from t order by a #{v} limit 1"`: "6:42: #{v} is a value, and cannot name a column or a direction",
		`"#{v}"`:                                             "6:15: #{v} is a value, and cannot be the statement",
		`"select #{raw(v)}"`:                                 "6:28: a value never becomes SQL text",
		`'select "#{v}"'`:                                    "6:23: #{v} stands in the quotes of a name",
		`"select x'#{v}'"`:                                   "6:22: #{v} cannot stand in quotes that have a prefix",
		`"select '{\"a\": #{v}}'"`:                           "6:22: a value amid JSON or an array in quotes could change its shape; give the whole of it, as in #{{'key': v}} or #{[v]}",
		`"select a like '%#{v}' || b"`:                       "6:29: write the whole pattern in one pair of quotes",
		`"select #{v} from t where a = ?"`:                   "6:44: nothing gives ? a value; write a placeholder in its place, as in #{name}",
		`select a from t where a = $1`:                       "6:40: nothing gives $1 a value",
		`select a from t where a = :v`:                       "6:40: nothing gives :v a value; write a placeholder in its place, as in #{v}",
		`"select ${v}"`:                                      "6:22: ${v} would be sent as it is; a placeholder is written #{v}",
		`"select '{{ v }}'"`:                                 "6:23: {{ v }} would be sent as it is",
		`select a from t where a = #{v}`:                     "6:40: YAML reads \"#{v}\" as a comment",
		"delete from t -- old\n        where a":              "6:28: YAML joins these lines",
		">\n        delete #{v + 1} -- old\n        where a": "7:25: YAML joins these lines",
		`"do $$ begin perform #{v}; end $$"`:                 "6:35: #{v} cannot be a parameter between dollar quotes",
		`"select 'a"`:                                        "6:22: the quotation that starts here has no end",
		`"select #{v"`:                                       "6:22: #{ needs an expression and a closing }",
		`"select #{v +}"`:                                    "6:2",
		`"select \0"`:                                        "SQL cannot have the character NUL",
		`[begin, select 1]`:                                  "6:15: leave out begin: the statements of one node are a transaction already",
		`"select 1; commit"`:                                 "6:25: leave out commit",
		`attach 'a.db' as a`:                                 "6:14: a query cannot reach another file",
		`vacuum into 'a.db'`:                                 "6:14: a query cannot reach another file",
		`copy t from stdin`:                                  "6:14: a query has no files or streams",
		`load data local infile 'a' into table t`:            "6:14: a query has no files or streams",
		`"-- nothing\n;"`:                                    "the query is empty",
		`[]`:                                                 "6:14: the list of queries is empty",
		`[select 1, null]`:                                   "6:25: the query is empty",
		`[{query: select 1, rows: two}]`:                     "rows must be one of all, one, none",
		`[[select 1]]`:                                       "6:15: ",
		`{rows: one}`:                                        "6:14: ",
		``:                                                   "query",
		`items.sql`:                                          `6:14: a file of SQL is written "@_/items.sql"`,
		`"@_/items.sql"`:                                     `6:14: missing file "items.sql"`,
	} {
		if _, err := flow.Load("f.yaml", []byte(withQuery(query)), flow.Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", query, err, want)
		}
	}
}

func TestSQLThatIsRefusedInARun(t *testing.T) {
	for _, c := range []struct {
		query, v string
		code     flow.Code
		want     string
	}{
		{"select 1 in (#{v})", `null`, flow.CodeScript, "f.yaml:6:28: #{v} must be a list, not null; if it may be null, write #{v ?? []}"},
		{"select 1 in (#{v})", `[{"id": 1}]`, flow.CodeScript, "must be a list of plain values, but it has a map"},
		{"select 1 in (2, #{v})", `[1]`, flow.CodeScript, "is a list among other values"},
		{"select (1, 2) in (#{v})", `[[1, 2], [3]]`, flow.CodeScript, "but item 1 is not"},
		{"insert into t values #{v}", `[]`, flow.CodeScript, "skip the node with when"},
		{"select 1 limit #{v}", `"1; drop table t"`, flow.CodeScript, "must be a whole number"},
		{"select 1 limit #{v}", `-1`, flow.CodeScript, "must be a whole number"},
		{"select 'a#{v}'", `null`, flow.CodeScript, "#{v} is null amid other text"},
		{"select now() - interval #{v} day", `1`, flow.CodeSQL, "f.yaml:6:39: PostgreSQL needs the unit inside the quotes: interval '#{v} day'"},
		{"set timezone = #{v}", `1`, flow.CodeSQL, "write select set_config('NAME', #{v}, true)"},
		{"select #{v}, #{v}", `"` + strings.Repeat("a", 600) + `"`, flow.CodeLimit, "parameters are larger than 1000 bytes"},
	} {
		db, params := &scribe{dialect: flow.Postgres}, value.NewObject(0)
		if err := params.UnmarshalJSON([]byte(`{"v": ` + c.v + `}`)); err != nil {
			t.Fatal(err)
		}
		f := load(t, withQuery(`"`+c.query+`"`), flow.Config{Limits: flow.Limits{ValueBytes: 1000}})
		if wantFailure(t, f.Record(t.Context(), params, flow.Options{Connections: db}), c.code, c.want); len(db.queries) > 0 {
			t.Errorf("%s was sent", db.sent())
		}
	}
	wantFailure(t, load(t, withQuery("select 1")).Record(t.Context(), nil, flow.Options{}), flow.CodeSQL, "this run has no connections")
}

func TestAFileOfSQLAsPeopleSaveIt(t *testing.T) {
	const clean = "-- Isn't it #{gone}?\nselect 'a\nb' -- and\nwhere a = #{v};\n"
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean)} {
		db, files := &scribe{dialect: flow.Postgres}, fstest.MapFS{"sql/a.sql": {Data: []byte(text)}}
		wantResult(t, load(t, withQuery(`"@_/sql/a.sql"`), flow.Config{Files: files}).Record(t.Context(), nil, flow.Options{Connections: db}), "null")
		if want := "select 'a\nb' -- and\nwhere a = $1 [1]"; db.sent() != want {
			t.Errorf("%q: got %q, want %q", text, db.sent(), want)
		}
		files["sql/a.sql"].Data = []byte(strings.Replace(text, "where a =", "from", 1))
		if _, err := flow.Load("f.yaml", []byte(withQuery(`"@_/sql/a.sql"`)), flow.Config{Files: files}); err == nil || !strings.Contains(err.Error(), "a.sql:4:6: ") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestWhatAMockOfASQLNodeIsShown(t *testing.T) {
	for query, want := range map[string]string{
		`"select #{v}, '%#{secret.KEY}' -- #{gone}"`: `{"query":"select #{v}, '%#{secret.KEY}' -- #{gone}","params":[1,"***"]}`,
		`["select 1", "select a in (#{[v, 2]})"]`:    `{"query":["select 1","select a in (#{[v, 2]})"],"params":[[],[[1,2]]]}`,
	} {
		secret := func(context.Context, string) (string, error) { return "open-sesame", nil }
		mock := func(call flow.Call) (value.Value, *flow.Error) {
			if call.Refusal(value.ObjectOf("id", 1)) == "" || call.Refusal([]value.Value{[]value.Value{}, []value.Value{}}) != "" {
				t.Errorf("%s: the shapes of results are not told apart", query)
			}
			return call.Request, nil
		}
		wantResult(t, load(t, withQuery(query)).Record(t.Context(), nil, flow.Options{Secret: secret, Mocks: map[string]flow.Mock{"q": mock}}), want)
	}
}

func TestWhichFailedQueriesAreRepeated(t *testing.T) {
	for _, c := range []struct {
		err         error
		attempts    int
		recoverable bool
	}{
		{&flow.QueryError{State: "08006"}, 3, true},
		{&flow.QueryError{State: "40001"}, 3, true},
		{&flow.QueryError{State: "25006"}, 3, true},
		{&flow.QueryError{State: "57014"}, 3, false},
		{&flow.QueryError{State: "23505"}, 1, false},
		{fmt.Errorf("%w: no", flow.ErrRefused), 1, false},
		{errors.New("there is no such connection"), 1, false},
	} {
		db := &scribe{dialect: flow.SQLite, fail: func() error { return c.err }}
		record := load(t, withQuery("select 1")+"    retry: {max: 2, interval: 0}").Record(t.Context(), nil, flow.Options{Connections: db})
		if wantFailure(t, record, flow.CodeSQL, `connection "shop": `); len(db.queries) != c.attempts || record.Error.Recoverable != c.recoverable {
			t.Errorf("%#v: %d attempts, and %#v", c.err, len(db.queries), record.Error)
		}
	}
}

func TestADurableRunRepeatsOnlyTheQueryInFlight(t *testing.T) {
	f := load(t, `
nodes:
  dice: {body: Math.random()}
  first: {sql: {connection: shop, query: "insert into a values (#{secret.KEY})"}}
  second: {sql: {connection: shop, query: "insert into b values (#{dice})"}, depends: [first, dice]}`)
	ctx, crash := context.WithCancel(t.Context())
	defer crash()
	db, journal := &scribe{dialect: flow.SQLite}, newJournal()
	db.fail = func() error {
		if len(db.queries) == 2 {
			crash()
			return ctx.Err()
		}
		return nil
	}
	options := flow.Options{Connections: db, Journal: journal, RunID: "run-1", Secret: func(context.Context, string) (string, error) { return "open-sesame", nil }}
	wantFailure(t, f.Record(ctx, nil, options), flow.CodeCanceled, "")
	for range 2 {
		wantResult(t, f.Record(t.Context(), nil, options), "null")
	}
	if sent := strings.Split(db.sent(), "; "); len(sent) != 3 || sent[1] != sent[2] || strings.Contains(fmt.Sprintf("%s", journal.entries), "sesame") {
		t.Errorf("sent %q, and recorded %s", sent, journal.entries)
	}
}
