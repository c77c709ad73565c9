package spec

import (
	"reflect"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/pql"
)

// An Outline is what a form needs to know of a key.
type Outline struct {
	Key string `json:"key"`
	Doc string `json:"doc"`
	// Type is text, expression, condition, duration, number, flag, word, list, map, group, or any for all else.
	Type     string    `json:"type"`
	Required bool      `json:"required,omitempty"`
	Short    bool      `json:"short,omitempty"`
	Default  string    `json:"default,omitempty"`
	Words    []string  `json:"words,omitempty"`
	Refers   string    `json:"refers,omitempty"`
	Table    string    `json:"table,omitempty"` // of which it is a row
	Keys     []Outline `json:"keys,omitempty"`  // of a group
	Item     *Outline  `json:"item,omitempty"`  // of a list or a map
}

// OutlineOf lists the keys that a user may write in the description that v points to.
func OutlineOf(v any) []Outline { return outlineKeys(reflect.TypeOf(v).Elem()) }

func outlineKeys(t reflect.Type) (keys []Outline) {
	for _, f := range describe(t).fields {
		for _, row := range f.rows {
			keys = append(keys, Outline{Key: row.Key, Doc: row.Doc, Table: f.key}.of(reflect.TypeOf(row.New()).Elem()))
		}
		if f.rows == nil && !f.reported {
			keys = append(keys, Outline{
				Key: f.key, Doc: f.Tag.Get("doc"), Required: f.isAlwaysRequired(), Short: f.short,
				Default: f.Tag.Get("default"), Words: strings.Fields(f.Tag.Get("words")), Refers: f.Tag.Get("refers"),
			}.of(f.Type))
		}
	}
	return keys
}

func (o Outline) of(t reflect.Type) Outline {
	o.Type = "any"
	switch v := reflect.New(t).Interface().(type) {
	case *string, *Text, *Note:
		if o.Type = "text"; len(o.Words) > 0 {
			o.Type = "word"
		}
	case *Key, *Param, **pql.Expr:
		o.Type = "expression"
	case **pql.Rule:
		o.Type = "condition"
	case *Span, *time.Duration:
		o.Type = "duration"
	case *int:
		o.Type = "number"
	case *bool:
		o.Type = "flag"
	case anyMap:
		o.Type, o.Item = "map", new(Outline{}.of(v.valueType()))
	case Type:
	default:
		return o.ofComposite(t)
	}
	return o
}

func (o Outline) ofComposite(t reflect.Type) Outline {
	switch t.Kind() {
	case reflect.Pointer:
		return o.of(t.Elem())
	case reflect.Slice:
		if item := (Outline{}).of(t.Elem()); item.Type == "text" {
			o.Type, o.Item = "list", &item
		}
	case reflect.Struct:
		if o.Keys = outlineKeys(t); o.Keys != nil {
			o.Type = "group"
		}
	}
	return o
}
