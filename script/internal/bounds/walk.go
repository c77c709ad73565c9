package bounds

import "reflect"

// Walk visits every node of type N under root, for libraries whose syntax trees have
// no visitor that can replace one. It skips what is under a node that enter refuses,
// and puts what leave returns in the node's place.
func Walk[N comparable](root any, enter func(N) bool, leave func(N) N) {
	walk(reflect.ValueOf(root), enter, leave)
}

func walk[N comparable](v reflect.Value, enter func(N) bool, leave func(N) N) {
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), enter, leave)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			// goja's DeclarationList repeats bindings that are in the body.
			if field := v.Type().Field(i); field.IsExported() && field.Name != "DeclarationList" {
				walk(v.Field(i), enter, leave)
			}
		}
	case reflect.Interface, reflect.Pointer:
		target := reflect.Indirect(v.Elem())
		if !target.IsValid() {
			return
		}
		node, isNode := v.Interface().(N)
		if isNode && !enter(node) {
			return
		}
		walk(target, enter, leave)
		if isNode {
			if replacement := leave(node); replacement != node {
				v.Set(reflect.ValueOf(replacement))
			}
		}
	}
}
