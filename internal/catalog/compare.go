package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/pollen-flow/pollen/internal/connect"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

// compare reports whether saving local over live, which may be nil, would change anything, and gives a unified diff.
// Passwords are never in the diff, and count only if withPasswords is set.
func compare(live, local *Entry, withPasswords bool) (differs bool, diff string) {
	before, after := comparedTexts(live), comparedTexts(local)
	if live != nil && live.Kind == KindWorkflow && after[""] == WithName(before[""], live.Name.Name) { // as `pollen get` gave it
		before[""] = after[""]
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, file := range slices.Sorted(maps.Keys(all)) {
		if label := strings.TrimSuffix(local.Name.Name+"/"+file, "/"); before[file] != after[file] {
			diff += udiff.Unified("live/"+label, "local/"+label, before[file], after[file])
		}
	}
	if differs = !maps.Equal(before, after); !differs && withPasswords && local.Kind == KindConnection && settingsText(live.Settings()) != settingsText(local.Settings()) {
		return true, "A password that is written in it differs.\n"
	}
	return differs, diff
}

// comparedTexts has a definition under "", and each of a workflow's files under its name. Line ends make no difference.
func comparedTexts(entry *Entry) map[string]string {
	texts := map[string]string{}
	plain := func(file []byte) string { return strings.ReplaceAll(string(textfile.Decode(file)), "\r\n", "\n") }
	switch {
	case entry == nil:
	case entry.Kind == KindWorkflow:
		texts[""] = plain(entry.Source)
		for name, file := range entry.Files {
			texts[name] = plain(file)
		}
	case entry.Kind == KindVar:
		texts[""] = fmt.Sprintf("%q\n", specOf[varText](entry))
	default:
		settings := entry.Settings()
		if entry.Kind == KindConnection {
			connect.Conceal(settings)
		}
		texts[""] = settingsText(settings)
	}
	return texts
}

// settingsText spells the keys of a rule, topic, pool or connection in one way, so that comments, order and layout make no difference.
func settingsText(settings *value.Object) string {
	var text strings.Builder
	for _, key := range slices.Sorted(slices.Values(settings.Keys())) {
		v, _ := settings.Get(key)
		if isDefault := key == "enabled" && v == true || key == "paused" && v == false; key != "name" && v != nil && !isDefault {
			writeSetting(&text, "", key, v)
		}
	}
	return text.String()
}

func writeSetting(text *strings.Builder, indent, key string, v value.Value) {
	switch v := v.(type) {
	case *value.Object:
		fmt.Fprintf(text, "%s%s:\n", indent, key)
		for key, member := range v.All() {
			writeSetting(text, indent+"  ", key, member)
		}
	case string:
		if v = strings.TrimRight(v, "\n"); strings.Contains(v, "\n") {
			v = strings.ReplaceAll("|\n"+v, "\n", "\n  "+indent)
		}
		fmt.Fprintf(text, "%s%s: %s\n", indent, key, v)
	default:
		fmt.Fprintf(text, "%s%s: %s\n", indent, key, value.Marshal(v))
	}
}
