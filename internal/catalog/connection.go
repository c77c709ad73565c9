package catalog

import (
	"regexp"
	"slices"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

var connectionKind = &Kind{
	Name: KindConnection, Doc: "A server or a database that nodes call, with its credentials and its rate.", Keys: new(connectionKeys),
	Route: "/v1/connections", Folder: "connections", Hints: []string{connect.HTTP, connect.Postgres, connect.MySQL, connect.SQLite},
	nameKey: "name", names: anyName,
	unparsable: "this is not valid JSON or YAML; check its indentation, give each key once, and put passwords and text with #{…} in quotes",
	compile:    compileConnection, named: namedConnection, save: saveConnection,
	show: func(_ *Entry, view *value.Object) { connect.Conceal(view) },
}

type connectionKeys struct {
	Name string `key:"name" doc:"By default the file's name, without its extension."`
	connect.Keys
	commonKeys
}

func compileConnection(in *compiler) any {
	var keys connectionKeys
	// A placeholder without quotes is a comment, which leaves its key empty. Saying that the key is missing would mislead.
	in.CheckText(in.root)
	if in.checkEmptyValues(in.root); len(in.Problems) == 0 {
		in.readKeys(&keys)
		connect.CheckPasswords(in.root, &in.Problems, &in.entry.Warnings)
	}
	d := keys.Definition()
	if d.System == connect.SQLite && !connect.MayOpenFiles(in.entry.Owner) {
		in.Addf(in.root.Get(connect.SQLite).Position, "%v", connect.ErrAdminOnly)
	}
	for i := range in.Problems {
		for _, quote := range quotesOfValues {
			in.Problems[i].Message = quote.pattern.ReplaceAllString(in.Problems[i].Message, quote.without)
		}
	}
	return d
}

// quotesOfValues are the parts of a checker's messages that repeat a value, or a piece of one, which may be a password.
var quotesOfValues = []struct {
	pattern *regexp.Regexp
	without string
}{
	{regexp.MustCompile(`( must be .*), not ".*`), "$1"},
	{regexp.MustCompile(`^YAML reads "#[^{].*" as a comment`), "YAML reads the rest of the line as a comment"},
	{regexp.MustCompile(`^the key ".*" has no value`), "this key has no value"},
}

// checkEmptyValues refuses a value that YAML has lost to a comment or a comma.
func (in *compiler) checkEmptyValues(n *document.Node) {
	for _, m := range n.Members {
		if m.Value.IsNull() {
			in.CheckData(m.Value)
		}
		in.checkEmptyValues(m.Value)
	}
}

func saveConnection(s *saving, entry *Entry) error {
	if entry.Deleted {
		if err := s.tx.DropPace(entry.Owner, entry.Name.Name); err != nil {
			return err
		}
	}
	old := s.before.get(entry.Name)
	if old == nil {
		return nil
	}
	// No run needs the earlier version, so it is kept only as it is shown: without its passwords.
	return s.tx.RewriteDefinition(&store.Definition{Revision: old.Revision, Source: concealed(old.Source)})
}

func namedConnection(a *admission, connection reference) {
	a.require(connection, true)
	// The first of a workflow's references checks the kinds of all.
	if first := slices.IndexFunc(a.entry.needs, func(r reference) bool { return r.Kind == KindConnection }); a.entry.needs[first] == connection {
		a.problems = append(a.problems, MisusedConnections(a.entry.Source, connection.at.File, func(name string) *connect.Definition {
			return specOf[*connect.Definition](a.Get(KindConnection, a.entry.Owner, name))
		})...)
	}
}

// MisusedConnections finds in a flow's source the web nodes that name a database, and the sql nodes that name a web server.
// find returns nil for an unknown name.
func MisusedConnections(source []byte, file string, find func(name string) *connect.Definition) (problems diag.Problems) {
	nodes := parseStored(source).Get("nodes")
	if nodes == nil {
		return nil
	}
	for _, node := range nodes.Members {
		for _, kind := range []string{"http", "https", "sql"} {
			name := node.Value.Get(kind).Get("connection")
			if name.IsNull() {
				continue
			}
			if d := find(name.Text); d != nil && d.Fits(kind != "sql") != nil {
				problems.Addf(diag.Position{File: file, Line: name.Line, Column: name.Column}, "connection %q: %v", name.Text, d.Fits(kind != "sql"))
			}
		}
	}
	return problems
}

// Connection returns the current version of a connection.
func (v View) Connection(owner, name string) (*connect.Definition, error) {
	entry, err := v.Find(KindConnection, owner, name)
	if err != nil {
		return nil, err
	}
	if entry.Broken != nil {
		return nil, refusal.Conflict.Errorf("it no longer compiles: %v", entry.Broken)
	}
	return specOf[*connect.Definition](entry), nil
}
