package catalog

import (
	"fmt"

	"github.com/pollen-flow/pollen/internal/base/refusal"
)

// A Deployment is definitions that are saved together or not at all. It is what `pollen apply` sends.
type Deployment struct {
	Definitions []Upload `json:"definitions" nullable:"false"`
	Whole       []Scope  `json:"whole,omitempty" doc:"The projects of which every definition is given. Those that the service has beyond them are missing"`
	Prune       bool     `json:"prune,omitzero" required:"false" doc:"Delete what is missing"`
	Keep        bool     `json:"keep,omitzero" required:"false" doc:"Leave what is missing as it is"`
	Adopt       bool     `json:"adopt,omitzero" required:"false" doc:"Take over the definitions that belong to other projects"`
	// ETags is nil to save over whatever is there.
	ETags map[string]string `json:"etags,omitzero" required:"false" doc:"By KIND/NAME, as a plan gave them. Each definition that changes must have its own, or must not exist if it is not listed"`
}

// An Upload is one definition of a [Deployment].
type Upload struct {
	Kind    string            `json:"kind" enum:"topic,pool,connection,workflow,rule,var"`
	Name    string            `json:"name"`
	Text    string            `json:"text" doc:"YAML or JSON"`
	Files   map[string]string `json:"files,omitempty" doc:"Of a workflow, by path"`
	File    string            `json:"file,omitempty" doc:"How messages name it"`
	Project string            `json:"project,omitempty" doc:"Without one, it stays in the project that it is in"`
}

// A Scope is a project, or its definitions of one kind.
type Scope struct {
	Project string `json:"project"`
	Kind    string `json:"kind,omitempty"`
}

// What a deployment does to a definition.
const (
	ActionNone    = "none"
	ActionCreate  = "create"
	ActionUpdate  = "update"
	ActionDelete  = "delete"
	ActionReset   = "reset"   // a topic whose file is gone, and that is still named, loses its settings
	ActionKeep    = "keep"    // it is missing, and stays
	ActionMissing = "missing" // the deployment must say whether to prune or to keep it
)

// A Step is what a deployment does to one definition.
type Step struct {
	Kind        string   `json:"kind"`
	Name        string   `json:"name"`
	File        string   `json:"file"`
	Action      string   `json:"action" enum:"none,create,update,delete,reset,keep,missing"`
	Applied     bool     `json:"applied"`
	Diff        string   `json:"diff,omitempty"`
	ETag        string   `json:"etag,omitempty" doc:"Of the version that it was compared with"`
	Joins       string   `json:"joins,omitempty" doc:"The project that it newly belongs to"`
	RenamedFrom string   `json:"renamed_from,omitempty" doc:"The rule whose message ids, held events and pause it takes over"`
	NewTopics   []string `json:"new_topics,omitempty" doc:"That it registers by naming them"`
	Obstacle    string   `json:"obstacle,omitempty" doc:"Why the deployment cannot be saved"`
	Warnings    []string `json:"warnings,omitempty"`

	// Entry is the version that it saves, or nil.
	Entry    *Entry `json:"-"`
	obstacle refusal.Kind
}

// Differs reports whether the service is not as the deployment would have it.
func (s *Step) Differs() bool { return s.Action != ActionNone && s.Action != ActionKeep }

func (s *Step) refuse(kind refusal.Kind, format string, args ...any) {
	if s.Obstacle == "" {
		s.obstacle, s.Obstacle = kind, fmt.Sprintf(format, args...)
	}
}
