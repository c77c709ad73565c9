package web

import (
	"encoding/json"
	"strings"

	"github.com/pollen-flow/pollen/internal/document"
	"github.com/pollen-flow/pollen/internal/zmb"
	"github.com/pollen-flow/pollen/value"
)

// data is a part of a request's body: a text, dataList, dataMap or dataFixed.
type data any

type (
	dataList   []data
	dataMap    []dataMember
	dataFixed  struct{ value value.Value }
	dataMember struct {
		key   text
		value data
	}
)

func (r reader) readData(n *document.Node) data {
	switch n.Kind {
	case document.List:
		list := dataList{}
		for _, item := range n.Items {
			r.missing(item, "an item of data")
			list = append(list, r.readData(item))
		}
		return list
	case document.Map:
		members := dataMap{}
		for _, m := range n.Members {
			r.missing(m.Value, m.Key.Text)
			members = append(members, dataMember{r.split(m.Key), r.readData(m.Value)})
		}
		return members
	}
	if _, isText := n.Value().(string); isText {
		return r.split(n)
	}
	return dataFixed{n.Value()}
}

// lone reports whether the text is exactly one placeholder.
func (t text) lone() bool { return len(t.holes) == 1 && t.literals[0] == "" && t.literals[1] == "" }

func (f filler) value(d data) value.Value {
	switch d := d.(type) {
	case text:
		if d.lone() {
			return f.inserts[d.holes[0]].Value
		}
		return f.plain(d)
	case dataList:
		list := make([]value.Value, len(d))
		for i, item := range d {
			list[i] = f.value(item)
		}
		return list
	case dataMap:
		object := value.NewObject(len(d))
		for _, m := range d {
			object.Set(f.plain(m.key), f.value(m.value))
		}
		return object
	}
	return d.(dataFixed).value
}

const (
	jsonType = "application/json"
	textType = "text/plain; charset=utf-8"
	formType = "application/x-www-form-urlencoded"
)

// buildBody returns the body, or nil, and its type. declared is the flow's own Content-Type.
func (f filler) buildBody(declared string) (body []byte, contentType string) {
	isForm := strings.HasPrefix(strings.ToLower(declared), formType)
	if t, ok := f.data.(text); ok && !t.lone() {
		switch {
		case isForm:
			return []byte(t.join(f.escaping(escape))), formType
		case isJSONOutline(t):
			return f.jsonText(t), jsonType
		}
	}
	v := f.value(f.data)
	switch v := v.(type) {
	case nil:
		return nil, ""
	case string:
		return []byte(v), textType
	case *value.Object:
		if isForm {
			return encodeForm(v), formType
		}
	}
	return value.Marshal(v), jsonType
}

func (f filler) escaping(escape func(string) string) func(hole int) string {
	return func(hole int) string {
		if f.Placeholders[hole].Raw {
			return f.text(hole)
		}
		return escape(f.text(hole))
	}
}

// isJSONOutline reports whether the author wrote a JSON map or list as text.
func isJSONOutline(t text) bool {
	outline := strings.TrimSpace(t.join(func(int) string { return "1" }))
	return (strings.HasPrefix(outline, "{") || strings.HasPrefix(outline, "[")) && json.Valid([]byte(outline))
}

// jsonText fills in JSON that was written as text, so that no value can change its structure.
func (f filler) jsonText(t text) []byte {
	insideQuotes := f.escaping(func(s string) string {
		quoted := value.Marshal(s)
		return string(quoted[1 : len(quoted)-1])
	})
	outsideQuotes := f.escaping(func(s string) string {
		if json.Valid([]byte(s)) {
			return s
		}
		return string(value.Marshal(s))
	})
	var body []byte
	quoted := false
	for i, hole := range t.holes {
		literal := t.literals[i]
		for j := 0; j < len(literal); j++ {
			switch literal[j] {
			case '\\':
				j++
			case '"':
				quoted = !quoted
			}
		}
		insert := outsideQuotes
		if quoted {
			insert = insideQuotes
		}
		body = append(append(body, literal...), insert(hole)...)
	}
	return append(body, t.literals[len(t.holes)]...)
}

func encodeForm(fields *value.Object) []byte {
	var pairs []string
	for name, v := range fields.All() {
		items, isList := v.([]value.Value)
		if !isList {
			items = []value.Value{v}
		}
		for _, item := range items {
			pairs = append(pairs, escape(name)+"="+escape(zmb.Text(item)))
		}
	}
	return []byte(strings.Join(pairs, "&"))
}
