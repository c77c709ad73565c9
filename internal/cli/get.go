package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pollen-flow/pollen/internal/api"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/cli/client"
	"github.com/pollen-flow/pollen/value"
)

// listedKeys are the columns that a kind has between its name and its version.
var listedKeys = map[string][]string{
	catalog.KindTopic:    {"lag", "project"},
	catalog.KindPool:     {"slots", "defined_slots", "paused", "running", "queued", "project"},
	catalog.KindWorkflow: {"runs_in", "project"},
	catalog.KindRule:     {"topic", "state", "queued", "project"},
	catalog.KindVar:      {"value"},
	catalog.KindClient:   {"email"},
	catalog.KindGrant:    {"operations"},
}

func getCommand() *cobra.Command {
	r, version := new(remote), ""
	cmd := &cobra.Command{
		Use: "get KIND [NAME]", Short: "List the definitions of a kind, or print one as apply takes it",
		Long:    "List the definitions of a kind, or print one as apply takes it.\n\nThe kinds are " + strings.Join(kindNames(), ", ") + ".",
		Example: "  pollen get rules\n  pollen get rule chocolate-donuts > rules/chocolate-donuts.yaml", Args: cobra.RangeArgs(1, 2),
	}
	cmd.Flags().StringVar(&version, "at", "", "print this `VERSION` in place of the current one")
	return r.kindCommand(cmd, func(ctx context.Context, kind *catalog.Kind, names []string) error {
		switch {
		case len(names) == 0 && version != "":
			return errors.New("--at needs a NAME")
		case len(names) == 0 && kind.Name == catalog.KindTopic:
			return r.listTopics(ctx, kind)
		case len(names) == 0:
			return r.listDefinitions(ctx, kind)
		case version != "":
			return r.printDefinition(ctx, kind, names[0], url.Values{"version": {version}})
		}
		return r.printDefinition(ctx, kind, names[0], nil)
	})
}

// listTopics shows the admin their definitions, and a client the topics that are open to it.
func (r *remote) listTopics(ctx context.Context, kind *catalog.Kind) error {
	me, err := client.Get[api.Me](ctx, r.client, "me")
	if err != nil {
		return err
	}
	if me.Value.Admin {
		return r.listDefinitions(ctx, kind)
	}
	open := func(yield func(client.Reply[api.TopicRights], error) bool) {
		for _, topic := range me.Value.Topics {
			line, err := json.Marshal(topic)
			if !yield(client.Reply[api.TopicRights]{Value: topic, JSON: line}, err) {
				return
			}
		}
	}
	return tabulate(r, open, math.MaxInt, "topics", []any{"NAME", "READ", "WRITE"}, func(topic api.TopicRights) []any {
		return []any{topic.Name, topic.Read, topic.Write}
	})
}

func (r *remote) listDefinitions(ctx context.Context, kind *catalog.Kind) error {
	keys, heading := append(slices.Clone(listedKeys[kind.Name]), "version"), []any{"NAME"}
	for _, key := range keys {
		heading = append(heading, strings.ToUpper(strings.ReplaceAll(key, "_", " ")))
	}
	items := client.List[*value.Object](ctx, r.client, kind.Route, nil, math.MaxInt)
	return tabulate(r, items, math.MaxInt, kind.Name+"s", append(heading, "UPDATED"), func(view *value.Object) []any {
		cells := []any{nameIn(view)}
		if kind.Name == catalog.KindRule {
			view.Set("topic", strings.Join(topicsOf(view), ","))
		}
		for _, key := range keys {
			if v, _ := view.Get(key); v == nil {
				cells = append(cells, "")
			} else {
				cells = append(cells, shortened(value.Text(v)))
			}
		}
		if updated, err := time.Parse(time.RFC3339Nano, textAt(view, "updated_at")); err == nil {
			cells = append(cells, localTime(updated))
		}
		return cells
	})
}

func (r *remote) printDefinition(ctx context.Context, kind *catalog.Kind, name string, query url.Values) error {
	if r.json || kind.Name == catalog.KindVar {
		reply, err := client.Do[*value.Object](ctx, r.client, client.Request{Method: http.MethodGet, Path: pathOf(kind, name), Query: query})
		if err != nil {
			return err
		}
		return answer(r, reply, func(view *value.Object) { r.printFile(yamlOf(value.ObjectOf(name, textAt(view, "value")))) }) // as --vars takes it
	}
	reply, err := client.Do[api.Source](ctx, r.client, client.Request{Method: http.MethodGet, Path: pathOf(kind, name, "source"), Query: query})
	if err != nil {
		return err
	}
	switch source := reply.Value; {
	case len(source.Files) > 0:
		files := value.NewObject(len(source.Files))
		for _, path := range slices.Sorted(maps.Keys(source.Files)) {
			files.Set(path, source.Files[path])
		}
		r.printFile(yamlOf(value.ObjectOf("name", name, "definition", source.Text, "files", files)))
	case kind.Folder != "":
		r.printFile(catalog.WithName(source.Text, name))
	default:
		r.printFile(source.Text)
	}
	return nil
}

// printFile keeps every byte for a file or a pipe, and lets none speak to a terminal.
func (r *remote) printFile(text string) {
	if file, ok := r.cmd.OutOrStdout().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		text = harmlessLines(strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n")) + "\n"
	}
	fmt.Fprint(r.cmd.OutOrStdout(), text)
}
