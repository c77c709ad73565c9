package catalog

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/pollen-flow/pollen/internal/access"
	"github.com/pollen-flow/pollen/internal/diag"
	"github.com/pollen-flow/pollen/internal/store"
)

// A Report is what loading or checking a project found.
type Report struct {
	Entries            []*Entry // that its files define
	Changed            int
	Problems, Warnings diag.Problems
}

var projectCaller = access.Caller{Actor: access.Admin, Owner: access.Admin, Referrer: "project folder"}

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

func (p *Plan) follow(project *Project) Report {
	report := Report{Problems: slices.Clone(project.Problems)}
	definedIn := map[store.Name]string{}
	broken := map[store.Name]bool{}
	for _, draft := range project.Drafts {
		entry, err := p.catalog.compile(draft, access.Admin)
		if err != nil {
			report.Problems = append(report.Problems, asProblems(draft.Label, err)...)
			broken[store.Name{Kind: draft.Kind, Owner: access.Admin, Name: draft.probableName(p.catalog.Limits.Document())}] = true
			continue
		}
		if other, taken := definedIn[entry.Name]; taken {
			report.Problems.Addf(diag.Position{File: draft.Label, Line: 1, Column: 1}, "the %s %q is already defined in %s", entry.Kind, entry.Name.Name, other)
			continue
		}
		definedIn[entry.Name] = draft.Label
		report.Entries = append(report.Entries, entry)
		report.Warnings = append(report.Warnings, entry.Warnings...)

		warnOfMisspeltTopic(entry, definedIn, &report.Warnings)
		causes := slices.DeleteFunc(entry.needs(), func(name store.Name) bool { return !broken[name] })
		if slices.ContainsFunc(causes, func(name store.Name) bool { return p.get(name.Kind, name.Owner, name.Name) == nil }) {
			// A topic would otherwise be registered without its filter, id or readers.
			broken[entry.Name] = true
			continue
		}
		before := len(p.changes)
		if err := p.put(entry); err != nil {
			// The problem of what it names is the one to show.
			if len(causes) == 0 {
				report.Problems = append(report.Problems, asProblems(draft.Label, err)...)
			}
			broken[entry.Name] = true
		} else if current := p.catalog.Get(entry.Kind, entry.Owner, entry.Name.Name); current != nil && current.SameContent(entry.Definition) {
			p.changes = p.changes[:max(before, len(p.changes)-1)]
			delete(p.pending, entry.Name)
		}
	}
	if len(report.Problems) == 0 {
		p.removeVanished(project.Folder, definedIn, &report)
	} else if p.strandsRule() {
		p.changes = nil
	}
	report.Changed = len(p.changes)
	return report
}

// warnOfMisspeltTopic is for a slip that nothing else shows: it registers a topic that stays empty.
func warnOfMisspeltTopic(entry *Entry, defined map[store.Name]string, warnings *diag.Problems) {
	rule := specOf[*Rule](entry)
	if rule == nil || defined[store.Name{Kind: KindTopic, Owner: access.Admin, Name: rule.Topic}] != "" {
		return
	}
	var topics []string
	for name := range defined {
		if name.Kind == KindTopic {
			topics = append(topics, name.Name)
		}
	}
	if slices.Sort(topics); diag.Nearest(rule.Topic, topics) != "" {
		warnings.Addf(rule.topicAt, "the topic %q has no file%s", rule.Topic, diag.Suggest(rule.Topic, topics))
	}
}

// needs lists the definitions that an entry names.
func (e *Entry) needs() (names []store.Name) {
	switch spec := e.Spec.(type) {
	case *Rule:
		names = append(names, store.Name{Kind: KindTopic, Owner: access.Admin, Name: spec.Topic})
		if spec.Run != nil {
			names = append(names, spec.Run.workflowName())
		}
	case *Workflow:
		names = append(names, store.Name{Kind: KindPool, Owner: access.Admin, Name: spec.Pool})
		for _, wait := range spec.Waits {
			names = append(names, store.Name{Kind: KindTopic, Owner: access.Admin, Name: wait.Topic})
		}
	}
	return names
}

// strandsRule reports whether the plan would leave a project's rule with a changed workflow that it does not fit.
func (p *Plan) strandsRule() bool {
	var misfits diag.Problems
	for _, entry := range p.all(KindRule, access.Admin) {
		if rule := specOf[*Rule](entry); rule != nil && rule.Run != nil && entry.Origin != "" {
			if workflow := specOf[*Workflow](p.pending[rule.Run.workflowName()]); workflow != nil {
				rule.Run.checkAgainst(workflow, &misfits)
			}
		}
	}
	return len(misfits) > 0
}

// removeVanished deletes the definitions whose files are gone.
func (p *Plan) removeVanished(folder string, defined map[store.Name]string, report *Report) {
	for _, kind := range slices.Backward(projectKinds) {
		for _, entry := range p.catalog.List(kind, access.Admin) {
			if _, ok := defined[entry.Name]; ok || entry.Origin == "" {
				continue
			}
			switch err := p.remove(entry.Name); {
			case err == nil:
			case kind == KindTopic:
				p.add(p.catalog.defaultTopic(entry.Name.Name))
			default:
				report.Warnings.Addf(diag.Position{File: filepath.Join(folder, entry.Origin)}, "the file is gone, but %v", err)
			}
		}
	}
}
