package project

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/base/limits"
	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/internal/spec/document"
)

// CheckFolder checks a project as loading it would. In any other folder it checks
// each definition by itself.
func CheckFolder(folder string, l limits.Limits) (report catalog.Report, err error) {
	project, err := Read(folder, l)
	switch {
	case errors.Is(err, errNotProject):
		report = checkEach(&readLoose(folder, l).Project, l)
	case err != nil:
		return report, err
	default:
		report = catalog.New(catalog.Config{Limits: l}).CheckProject(&project.Project)
	}
	if len(report.Entries)+len(report.Problems) == 0 {
		return report, errEmpty(folder)
	}
	return report, nil
}

func errEmpty(folder string) error {
	return fmt.Errorf("%s has no flows or rules, in itself or in folders named workflows and rules", folder)
}

// readLoose reads a folder that is not a project.
func readLoose(folder string, l limits.Limits) *Project {
	loose, files := newProject(folder), map[string][]byte{}
	loose.readFolder(".", l.DefinitionBytes, files)
	loose.addWorkflows(files, l)
	for i, draft := range loose.Drafts {
		loose.Drafts[i].Kind = kindOf(draft.Label, draft.Source, l)
	}
	loose.Drafts = slices.DeleteFunc(loose.Drafts, func(draft catalog.Draft) bool { return draft.Kind == "" })
	return loose
}

// CheckFile checks one definition, but not that what it names exists. A flow finds its files beside path.
func CheckFile(path string, source []byte, l limits.Limits) catalog.Report {
	draft := catalog.Draft{Kind: cmp.Or(kindOf(path, source, l), catalog.KindWorkflow), Source: source, Origin: filepath.Base(path), Label: path}
	draft.Folder = FilesOf(path)
	return checkEach(&catalog.Project{Drafts: []catalog.Draft{draft}}, l)
}

// checkEach checks each definition by itself.
func checkEach(loose *catalog.Project, l limits.Limits) catalog.Report {
	report, c := catalog.Report{Problems: loose.Problems}, catalog.New(catalog.Config{Limits: l})
	for _, draft := range loose.Drafts {
		if entry, err := c.Compile(draft, auth.Admin); err != nil {
			report.Problems = append(report.Problems, diag.Of(err, diag.Position{File: draft.Label})...)
		} else {
			report.Entries, report.Warnings = append(report.Entries, entry), append(report.Warnings, entry.Warnings...)
		}
	}
	return report
}

// kindOf tells a definition's kind from its keys or else its folder, and is "" for
// data. A file that cannot be parsed is taken for a workflow, so that its fault is shown.
func kindOf(path string, source []byte, l limits.Limits) string {
	root := document.Parse(path, source, l.Document(), new(diag.Problems))
	if root == nil {
		return catalog.KindWorkflow
	}
	folder := strings.TrimSuffix(strings.ToLower(filepath.Base(filepath.Dir(path))), "s") + "s"
	for _, fits := range []func(*catalog.Kind) bool{
		func(kind *catalog.Kind) bool {
			return kind.Name == catalog.KindWorkflow && (hasAny(root, kind.Signs) || root.Get("definition") != nil)
		}, // it may have slots, as a pool does
		func(kind *catalog.Kind) bool { return hasAny(root, kind.Signs) },
		func(kind *catalog.Kind) bool { return kind.Folder == folder },
		func(kind *catalog.Kind) bool { return hasAny(root, kind.Hints) },
		func(kind *catalog.Kind) bool { return kind.Name == catalog.KindTopic && isNamedAndFits(root, kind) }, // a topic needs no other key
	} {
		if i := slices.IndexFunc(catalog.Kinds, fits); i >= 0 {
			return catalog.Kinds[i].Name
		}
	}
	return ""
}

func hasAny(root *document.Node, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return root.Get(key) != nil })
}

// isNamedAndFits reports whether a file has a name, and no key that a kind lacks.
func isNamedAndFits(root *document.Node, kind *catalog.Kind) bool {
	return root.Get("name") != nil && !slices.ContainsFunc(root.Members, func(m document.Member) bool {
		return !slices.ContainsFunc(spec.Fields(kind.Keys), func(field spec.Field) bool { return field.Key == m.Key.Text })
	})
}
