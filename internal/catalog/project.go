package catalog

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Project is the definitions of a project folder, in the order of [Kinds]. Package project reads them.
type Project struct {
	Folder   string
	Drafts   []Draft
	Problems diag.Problems // files that could not be read
}

// A Report is what loading or checking a project found.
type Report struct {
	Entries            []*Entry // that its files define
	Changed            int
	Problems, Warnings diag.Problems
}

var projectCaller = auth.Caller{Actor: auth.Admin, Owner: auth.Admin, Referrer: "project folder"}

// LoadProject makes the catalog follow a project's drafts. If strict is set, any
// problem stops all of it. Otherwise a broken file keeps its last good version, and
// nothing is deleted until every file is whole. Nor does anything change while a rule
// and its workflow would not fit.
func (c *Catalog) LoadProject(ctx context.Context, project *Project, strict bool) (report Report, err error) {
	c.followsProject.Store(true)
	err = c.change(ctx, projectCaller, func(p *Plan) error {
		if report = p.follow(project); strict {
			return report.Problems.Err()
		}
		return nil
	})
	return report, err
}

// CheckProject is LoadProject, but saves nothing.
func (c *Catalog) CheckProject(project *Project) Report {
	return c.newPlan(projectCaller).follow(project)
}

func (p *Plan) follow(project *Project) Report {
	report := Report{Problems: slices.Clone(project.Problems)}
	definedIn := map[store.Name]string{}
	broken := map[store.Name]bool{}
	topics := topicFiles{hints: map[string]string{}}
	for _, draft := range project.Drafts {
		entry, err := p.catalog.compile(draft, auth.Admin)
		if err != nil {
			report.Problems = append(report.Problems, diag.Of(err, diag.Position{File: draft.Label})...)
			broken[store.Name{Kind: draft.Kind, Owner: auth.Admin, Name: draft.probableName(p.catalog.config.Limits.Document())}] = true
			continue
		}
		if other, taken := definedIn[entry.Name]; taken {
			report.Problems.Addf(diag.Position{File: draft.Label, Line: 1, Column: 1}, "the %s %q is already defined in %s", entry.Kind, entry.Name.Name, other)
			continue
		}
		definedIn[entry.Name] = draft.Label
		report.Entries = append(report.Entries, entry)
	}
	p.expect(report.Entries)
	for _, entry := range report.Entries {
		if entry.Kind == KindTopic {
			topics.names = append(topics.names, entry.Name.Name)
		}
		for _, needed := range entry.needs {
			if needed.Kind == KindTopic && definedIn[needed.Name] == "" {
				topics.warnOfMisspelling(needed, &report.Warnings)
			}
		}
		causes := slices.DeleteFunc(slices.Clone(entry.needs), func(needed reference) bool { return !broken[needed.Name] })
		if slices.ContainsFunc(causes, func(needed reference) bool { return p.get(needed.Name) == nil }) {
			// A topic would otherwise be registered without its filter, id or readers.
			broken[entry.Name] = true
			continue
		}
		if err := p.check(entry); err != nil {
			// The problem of what it names is the one to show.
			if len(causes) == 0 {
				report.Problems = append(report.Problems, diag.Of(err, diag.Position{File: definedIn[entry.Name]})...)
			}
			broken[entry.Name] = true
		} else if current := p.before.get(entry.Name); current == nil || !current.SameContent(entry.Definition) {
			p.add(entry)
		}
		report.Warnings = append(report.Warnings, entry.Warnings...)
	}
	switch {
	case len(report.Problems) == 0:
		p.removeVanished(project.Folder, definedIn, &report)
	case p.strandsRule():
		p.changes = nil
	default:
		p.removeRenamed(project)
	}
	report.Changed = len(p.changes)
	return report
}

// expect lets a workflow call one that comes later, and publish on a topic that a later rule or wait registers.
func (p *Plan) expect(entries []*Entry) {
	p.coming = map[store.Name]*Entry{}
	for _, entry := range entries {
		if entry.Kind == KindWorkflow {
			p.coming[entry.Name] = entry
		}
		for _, needed := range entry.needs {
			if needed.Kind == KindTopic && !(&admission{entry: entry}).publishes(needed) {
				p.coming[needed.Name] = p.catalog.defaultTopic(needed.Name.Name)
			}
		}
	}
}

// probableName is what a draft that does not compile would be called.
func (d Draft) probableName(l document.Limits) string {
	var in document.Checker
	name := in.Text(document.Parse("", d.Source, l, &in.Problems).Get("name"), "name")
	return cmp.Or(name, d.fileName())
}

// topicFiles are the topics that a project defines.
type topicFiles struct {
	names []string
	hints map[string]string // for each name that has been asked about
}

// warnOfMisspelling is for a slip that nothing else shows: it registers a topic that stays empty.
func (t *topicFiles) warnOfMisspelling(topic reference, warnings *diag.Problems) {
	name := topic.Name.Name
	hint, asked := t.hints[name]
	if !asked {
		hint = diag.Suggest(name, t.names[:min(len(t.names), suggestionsAmong)])
		t.hints[name] = hint
	}
	if hint != "" {
		warnings.Addf(topic.at, "the topic %q has no file%s", name, hint)
	}
}

// strandsRule reports whether the plan would leave a project's enabled rule with a changed workflow that it does not fit.
func (p *Plan) strandsRule() bool {
	return slices.ContainsFunc(p.changes, func(changed *Entry) bool {
		workflow := specOf[*Workflow](changed)
		return workflow != nil && slices.ContainsFunc(p.usersOf(changed.Name), func(user *Entry) bool {
			rule := specOf[*Rule](user)
			return rule != nil && rule.Enabled && user.Origin != "" && len(rule.Misfits(workflow)) > 0
		})
	})
}

// removeVanished deletes the definitions whose files are gone.
func (p *Plan) removeVanished(folder string, defined map[store.Name]string, report *Report) {
	for _, kind := range slices.Backward(Kinds) {
		vanished := slices.DeleteFunc(p.before.List(kind.Name, auth.Admin), func(entry *Entry) bool { return defined[entry.Name] != "" || entry.Origin == "" })
		leaving := map[store.Name]bool{} // workflows may call each other
		for _, entry := range vanished {
			leaving[entry.Name] = true
		}
		for _, entry := range vanished {
			switch err := p.remove(entry.Name, leaving); {
			case err == nil:
			case kind == topicKind:
				p.add(p.catalog.defaultTopic(entry.Name.Name))
			default:
				report.Warnings.Addf(diag.Position{File: filepath.Join(folder, entry.Origin)}, "the file is gone, but %v", err)
			}
		}
	}
}

// removeRenamed deletes the rules whose files have been renamed, even while other files are broken, or each event would act twice.
func (p *Plan) removeRenamed(project *Project) {
	present := map[string]bool{} // by label
	for _, draft := range project.Drafts {
		present[draft.Label] = true
	}
	for _, unread := range project.Problems {
		present[unread.File] = true
	}
	gone := slices.DeleteFunc(p.before.List(KindRule, auth.Admin), func(rule *Entry) bool {
		return rule.Origin == "" || present[filepath.Join(project.Folder, rule.Origin)] || p.get(rule.Name) != rule
	})
	for _, old := range pairRenames(gone, p.newRules(), func(store.Name) bool { return false }) {
		p.add(&Entry{Definition: &store.Definition{Name: old.Name, Deleted: true}})
	}
}
