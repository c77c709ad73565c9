package starlark

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/pollen-flow/pollen/script/internal/bounds"
)

// A spec says how to write a value: [[fill]align][+][0][width][,][.precision][kind].
type spec struct {
	fill, align, kind string
	plus, zero, group bool
	width, precision  int // the precision is -1 if there is none
}

var (
	specPattern    = regexp.MustCompile(`^(?:(.)?([<>^]))?(\+)?(0)?(\d{0,9})(,)?(?:\.(\d{1,9}))?([bdefgosxX%]?)$`)
	percentPattern = regexp.MustCompile(`%(?:([-+0]*)(\d*)(\.\d+)?([defgiosxX])|.)`)
)

func parseSpec(text string) (spec, error) {
	part := specPattern.FindStringSubmatch(text)
	if part == nil {
		return spec{}, fmt.Errorf("the format %q is not supported", text)
	}
	s := spec{fill: part[1], align: part[2], plus: part[3] != "", zero: part[4] != "", group: part[6] != "", kind: part[8]}
	s.width, _ = strconv.Atoi(cmp.Or(part[5], "0"))
	s.precision, _ = strconv.Atoi(cmp.Or(part[7], "-1"))
	return s, nil
}

func format(r *run, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var v starlark.Value
	var text string
	if err := starlark.UnpackPositionalArgs("format", args, kwargs, 1, &v, &text); err != nil {
		return nil, err
	}
	return r.format(v, text)
}

func (r *run) format(v starlark.Value, specText string) (starlark.Value, error) {
	s, err := parseSpec(specText)
	if err = cmp.Or(err, r.limits.CheckBytes(float64(s.width+s.precision)), checkWritten(r, nil, starlark.Tuple{v})); err != nil {
		return nil, err
	}
	if _, isNumber := starlark.AsFloat(v); isNumber && s.kind != "s" {
		digits, err := s.digits(v)
		return starlark.String(s.number(digits)), err
	}
	if s.kind != "" && s.kind != "s" {
		return nil, fmt.Errorf("the format %q takes a number, not %s", specText, v.Type())
	}
	text, isText := starlark.AsString(v)
	if !isText {
		text = v.String()
	}
	if s.precision >= 0 && s.precision < utf8.RuneCountInString(text) {
		text = string([]rune(text)[:s.precision])
	}
	return starlark.String(s.pad(text, "<")), nil
}

func (s spec) digits(number starlark.Value) (string, error) {
	if base, ok := map[string]int{"b": 2, "o": 8, "d": 10, "x": 16, "X": 16}[s.kind]; ok {
		integer, ok := number.(starlark.Int)
		if !ok {
			return "", fmt.Errorf("the format %q takes an integer, not a float", s.kind)
		}
		if s.kind == "X" {
			return strings.ToUpper(integer.BigInt().Text(base)), nil
		}
		return integer.BigInt().Text(base), nil
	}
	f, _ := starlark.AsFloat(number)
	precision := s.precision
	if precision < 0 {
		precision = 6
	}
	switch {
	case s.kind == "" && s.precision < 0:
		return number.String(), nil
	case s.kind == "%":
		return strconv.FormatFloat(f*100, 'f', precision, 64) + "%", nil
	}
	return strconv.FormatFloat(f, cmp.Or(s.kind, "g")[0], precision, 64), nil
}

func (s spec) number(text string) string {
	digits, negative := strings.CutPrefix(text, "-")
	sign := ""
	if negative {
		sign = "-"
	} else if s.plus {
		sign = "+"
	}
	if s.group {
		digits = groupThousands(digits)
	}
	if s.zero && s.align == "" {
		digits = strings.Repeat("0", max(0, s.width-len(sign)-len(digits))) + digits
	}
	return s.pad(sign+digits, ">")
}

func groupThousands(digits string) string {
	whole := len(digits) - len(strings.TrimLeft(digits, "0123456789"))
	var grouped strings.Builder
	for i := range whole {
		if i > 0 && (whole-i)%3 == 0 {
			grouped.WriteByte(',')
		}
		grouped.WriteByte(digits[i])
	}
	return grouped.String() + digits[whole:]
}

func (s spec) pad(text, usualAlign string) string {
	missing := max(0, s.width-utf8.RuneCountInString(text))
	before := map[string]int{">": missing, "^": missing / 2}[cmp.Or(s.align, usualAlign)]
	fill := cmp.Or(s.fill, " ")
	return strings.Repeat(fill, before) + text + strings.Repeat(fill, missing-before)
}

func concatenate(r *run, parts starlark.Tuple, _ []starlark.Tuple) (starlark.Value, error) {
	var joined strings.Builder
	for i := range parts {
		joined.WriteString(textArgument(parts, i))
		if err := r.limits.CheckBytes(float64(joined.Len())); err != nil {
			return nil, err
		}
	}
	return starlark.String(joined.String()), nil
}

// percent is the % operator. It writes the fields that have a width or a precision
// itself, since Starlark has neither.
func (r *run) percent(x, y starlark.Value) (starlark.Value, error) {
	template, ok := x.(starlark.String)
	if !ok {
		return starlark.Binary(syntax.PERCENT, x, y)
	}
	arguments, ok := y.(starlark.Tuple)
	if !ok {
		arguments = starlark.Tuple{y}
	}
	err := r.checkTemplate(strings.Count(string(template), "%("), arguments)
	if err != nil {
		return nil, err
	}
	if strings.Contains(string(template), "%(") {
		return starlark.Binary(syntax.PERCENT, x, y)
	}

	arguments, next := slices.Clone(arguments), 0
	budget := bounds.Budget{Limits: r.limits}
	plain := percentPattern.ReplaceAllStringFunc(string(template), func(field string) string {
		if field == "%%" {
			return field
		}
		if next++; len(field) == len("%d") || next > len(arguments) || err != nil {
			return field
		}
		part := percentPattern.FindStringSubmatch(field)
		if arguments[next-1], err = r.format(arguments[next-1], percentSpec(part[1], part[2], part[3], part[4])); err == nil {
			err = budget.Spend(starlark.Len(arguments[next-1]))
		}
		return "%s"
	})
	if err != nil {
		return nil, err
	}
	return starlark.Binary(syntax.PERCENT, starlark.String(plain), arguments)
}

func percentSpec(flags, width, precision, kind string) string {
	align, sign := ">", ""
	if strings.Contains(flags, "+") {
		sign = "+"
	}
	if strings.Contains(flags, "-") {
		align = "<"
	} else if strings.Contains(flags, "0") {
		align, sign = "", sign+"0"
	}
	return align + sign + width + precision + strings.Replace(kind, "i", "d", 1)
}
