package catalog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

// envelopeKeys describe a workflow with its files, as the API takes and gives it.
type envelopeKeys struct {
	Name       spec.Text           `key:"name" doc:"By default the one in the definition."`
	Definition *document.Node      `key:"definition" doc:"The workflow, as text or an object. One without files may also be the whole body."`
	Files      spec.Map[spec.Note] `key:"files" doc:"By path, for @_/path. One for @lib/path is named @lib/path or lib/path."`
	Params     map[string]any      `key:"params,reported" doc:"What a caller or a rule gives, by name."`
	Nodes      any                 `key:"nodes,reported" doc:"Their names."`
	Routes     map[string]any      `key:"routes,reported" doc:"What it serves under /api/, by pattern."`
	Airflow    any                 `key:"airflow,reported" doc:"The DAG that it triggers, as {dag}."`
	RunsIn     string              `key:"runs_in,reported" doc:"Its pool: a shared one, or its own, named OWNER/WORKFLOW."`
	NextTicks  []string            `key:"next_ticks,reported" doc:"The next three of its schedule."`
	reportedKeys
}

// WorkflowDraft unwraps a workflow that was sent as {definition, files}. Any other is its own draft.
func (c *Catalog) WorkflowDraft(sent Draft) (Draft, error) {
	sent.Kind = KindWorkflow
	var in spec.Reader
	root := document.Parse(cmp.Or(sent.Label, sent.Name), sent.Source, c.config.Limits.Document(), &in.Problems)
	if root.Get("definition") == nil {
		return sent, nil
	}
	var keys envelopeKeys
	in.Read(root, &keys, "a workflow with files")
	if name := keys.Name.Value; name != "" && sent.Name != "" && name != sent.Name {
		in.Addf(keys.Name.At, "the name is %q here but %q in the request", name, sent.Name)
	}
	draft := Draft{Kind: KindWorkflow, Name: cmp.Or(sent.Name, keys.Name.Value), Source: textOf(keys.Definition), Origin: sent.Origin, If: sent.If}
	if sent.Label != "" {
		draft.Label = sent.Label + " (its definition)" // whose lines are not those of the file
	}
	if keys.Files != nil {
		draft.Files = map[string][]byte{}
	}
	for _, file := range keys.Files {
		draft.Files[file.Key.Value] = textOf(file.Node)
	}
	return draft, in.Err()
}

// showWorkflow fills in the envelope.
func showWorkflow(entry *Entry, view *value.Object) {
	view.Set("definition", string(textfile.Decode(entry.Source)))
	files := value.NewObject(len(entry.Files))
	for _, name := range slices.Sorted(maps.Keys(entry.Files)) {
		files.Set(name, string(textfile.Decode(entry.Files[name])))
	}
	view.Set("files", files)
	workflow, ok := entry.Spec.(*Workflow)
	if !ok {
		return
	}
	params := value.NewObject(len(workflow.Params()))
	for _, param := range workflow.Params() {
		about := value.ObjectOf("type", param.Type, "required", param.Required)
		if !param.Required {
			about.Set("default", param.Default)
		}
		if param.Description != "" {
			about.Set("description", param.Description)
		}
		params.Set(param.Name, about)
	}
	view.Set("params", params)
	view.Set("runs_in", workflow.Pool)
	if workflow.Schedule != nil {
		ticks, _ := value.From(workflow.Schedule.Upcoming(time.Now())) // texts
		view.Set("next_ticks", ticks)
	}
	if workflow.DAG != nil {
		view.Set("airflow", value.ObjectOf("dag", workflow.DAG.ID))
		return
	}
	nodes, _ := value.From(workflow.Flow.Nodes()) // names
	view.Set("nodes", nodes)
	if workflow.Served != nil {
		view.Set("routes", showRoutes(workflow.Served))
	}
}

// textOf is a file that was sent either as its text or as data.
func textOf(n *document.Node) []byte {
	if n.Kind == document.Scalar {
		return []byte(n.Text)
	}
	return appendSpelt(nil, n, "\n")
}

// appendSpelt writes n as indented JSON, but keeps how each number was spelt: in a
// URL, 01234 is not 1234. What that makes of it is still YAML.
func appendSpelt(text []byte, n *document.Node, newline string) []byte {
	if n.Kind == document.Scalar {
		if v := n.Value(); v == nil || value.TypeName(v) == "string" {
			return value.Append(text, v)
		}
		return append(text, n.Text...)
	}
	brackets, inner := "{}", newline+"  "
	if n.Kind == document.List {
		brackets = "[]"
	}
	text = append(text, brackets[0])
	for i := range len(n.Items) + len(n.Members) {
		if i > 0 {
			text = append(text, ',')
		}
		if text = append(text, inner...); n.Kind == document.List {
			text = appendSpelt(text, n.Items[i], inner)
		} else {
			text = append(value.Append(text, n.Members[i].Key.Text), ": "...)
			text = appendSpelt(text, n.Members[i].Value, inner)
		}
	}
	return append(append(text, newline...), brackets[1])
}
