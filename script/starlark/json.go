package starlark

import (
	"errors"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/pollen-flow/pollen/script/internal/bounds"
	"github.com/pollen-flow/pollen/value"
)

// starlark-go's own json module sorts keys, and has no limit on depth or size.

func decodeJSON(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var text string
	var fallback starlark.Value
	if err := starlark.UnpackArgs("json.decode", args, kwargs, "text", &text, "default?", &fallback); err != nil {
		return nil, err
	}
	parsed, err := value.ParseDepth([]byte(text), r.limits.Nesting)
	if err != nil && fallback != nil && !errors.Is(err, value.ErrLimit) {
		return fallback, nil
	}
	return toStarlark(parsed, bounds.Everything), err
}

func encodeJSON(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var v starlark.Value
	if err := starlark.UnpackPositionalArgs("json.encode", args, kwargs, 1, &v); err != nil {
		return nil, err
	}
	exported, err := r.export(v)
	return starlark.String(value.Marshal(exported)), err
}

// dumpJSON spaces its output as Python's json.dumps does.
func dumpJSON(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var v starlark.Value
	var separators starlark.Tuple
	d := dumper{limits: r.limits, indent: -1, comma: ", ", colon: ": "}
	err := starlark.UnpackArgs("json.dumps", args, kwargs, "obj", &v, "indent??", &d.indent, "separators??", &separators, "sort_keys?", &d.sortKeys)
	if err != nil {
		return nil, err
	}
	if len(separators) == 2 {
		d.comma, d.colon = textArgument(separators, 0), textArgument(separators, 1)
	} else if d.indent >= 0 {
		d.comma = ","
	}
	exported, err := r.export(v)
	if err != nil {
		return nil, err
	}
	d.write(exported, 0)
	return starlark.String(d.text), d.err
}

type dumper struct {
	limits       bounds.Limits
	indent       int // -1 for one line
	comma, colon string
	sortKeys     bool
	text         []byte
	err          error
}

func (d *dumper) write(v value.Value, depth int) {
	switch v := v.(type) {
	case []value.Value:
		d.container("[]", len(v), depth, func(i int) { d.write(v[i], depth+1) })
	case *value.Object:
		keys := v.Keys()
		if d.sortKeys {
			slices.Sort(keys)
		}
		d.container("{}", len(keys), depth, func(i int) {
			member, _ := v.Get(keys[i])
			d.text = append(value.Append(d.text, keys[i]), d.colon...)
			d.write(member, depth+1)
		})
	default:
		d.text = value.Append(d.text, v)
	}
}

func (d *dumper) container(brackets string, length, depth int, writeItem func(int)) {
	d.text = append(d.text, brackets[0])
	for i := 0; i < length && d.err == nil; i++ {
		if i > 0 {
			d.text = append(d.text, d.comma...)
		}
		d.startLine(depth + 1)
		writeItem(i)
	}
	if length > 0 {
		d.startLine(depth)
	}
	d.text = append(d.text, brackets[1])
}

func (d *dumper) startLine(depth int) {
	if d.err == nil {
		d.err = d.limits.CheckBytes(float64(len(d.text)) + float64(d.indent)*float64(depth))
	}
	if d.err == nil && d.indent >= 0 {
		d.text = append(append(d.text, '\n'), strings.Repeat(" ", d.indent*depth)...)
	}
}
