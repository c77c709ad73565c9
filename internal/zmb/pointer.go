package zmb

import "github.com/pollen-flow/pollen/internal/path"

// A pointer is a value and its place in a document.
type pointer struct{ node *path.Node }

func (p pointer) target() any { return view(p.node.Value, nil) }

func (r *run) pointerField(p pointer, m *member) any {
	switch m.name {
	case "value":
		return p.target()
	case "parent":
		if parent := p.node.Parent(); parent != nil {
			return pointer{parent}
		}
		return nil
	case "name":
		name := &dict{}
		if key, ok := p.node.Name(); ok {
			name.put(r, "name", key)
		} else {
			name.put(r, "name", nil)
		}
		return name
	case "asPath":
		return r.made(p.node.Path())
	}
	return r.field(p.target(), m)
}

func init() {
	defineMethods(map[string]*builtin{
		"asPath":   method(0, 0, func(c *call, p pointer) any { return c.made(p.node.Path()) }),
		"getValue": method(0, 0, func(_ *call, p pointer) any { return p.target() }),
	}, pointerKind)
}
