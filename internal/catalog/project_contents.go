package catalog

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/pollen-flow/pollen/internal/store"
)

// kindProject lists the definitions that have been deployed from one project of its owner's. It is a
// definition of its own, so that joining a project makes no version of a rule or a workflow.
const kindProject = "project"

var projectKind = &Kind{Name: kindProject, restore: restoreProject}

// contents is what a project compiles to. Its source has a line for each, such as rule/bill.
type contents map[store.Name]bool

func restoreProject(d *store.Definition) *Entry {
	all := contents{}
	for line := range strings.Lines(string(d.Source)) {
		kind, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "/")
		all[store.Name{Kind: kind, Owner: d.Owner, Name: name}] = true
	}
	return &Entry{Definition: d, Spec: all}
}

// ProjectOf names the project that a definition was last deployed from, or is "".
func (v View) ProjectOf(name store.Name) string {
	for project := range v.listed(shelf(kindProject, name.Owner), 0) {
		if specOf[contents](project)[name] {
			return project.Name.Name
		}
	}
	return ""
}

// projects is ProjectOf for all of an owner's definitions.
func (v View) projects(owner string) map[store.Name]string {
	projectOf := map[store.Name]string{}
	for _, project := range v.List(kindProject, owner) {
		for name := range specOf[contents](project) {
			projectOf[name] = project.Name.Name
		}
	}
	return projectOf
}

// setProjects plans that projectOf says which of an owner's definitions belong to which project. It forgets those that are gone.
func (p *Plan) setProjects(owner string, projectOf map[store.Name]string) {
	lines := map[string][]string{}
	for _, project := range p.List(kindProject, owner) {
		lines[project.Name.Name] = nil
	}
	for name, project := range projectOf {
		if p.get(name) != nil {
			lines[project] = append(lines[project], name.Kind+"/"+name.Name+"\n")
		}
	}
	for _, project := range slices.Sorted(maps.Keys(lines)) {
		slices.Sort(lines[project])
		d := &store.Definition{Name: store.Name{Kind: kindProject, Owner: owner, Name: project}, Source: []byte(strings.Join(lines[project], ""))}
		if current := p.get(d.Name); current == nil || !bytes.Equal(current.Source, d.Source) {
			d.Deleted = len(d.Source) == 0
			p.add(restoreProject(d))
		}
	}
}
