package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

// EvalKey computes the key of a gate or a limit, and its parts, of which a list of expressions gives several.
// It refuses a part that is missing, since things that lack their key have nothing in common.
// Unless anyType is set, it also refuses a part that is a list or a map.
func EvalKey(expr *pql.Expr, of *value.Object, now time.Time, anyType bool) (key value.Value, parts []value.Value, err error) {
	if key, err = expr.Eval(of, now); err != nil {
		return nil, nil, err
	}
	parts, isList := key.([]value.Value)
	if !isList || !expr.IsList() && !anyType {
		parts = []value.Value{key}
	}
	for _, part := range parts {
		switch kind := value.TypeName(part); {
		case part == nil:
			return nil, nil, errors.New(cmp.Or(expr.Slip(of, now), "it is missing or null"))
		case (kind == "list" || kind == "map") && !anyType:
			return nil, nil, fmt.Errorf("it must be text, a number or a bool, but is a %s", kind)
		}
	}
	return key, parts, nil
}
