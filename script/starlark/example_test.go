package starlark_test

import (
	"context"
	"fmt"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/script/starlark"
	"github.com/pollen-flow/pollen/value"
)

func Example() {
	program, err := starlark.Engine{}.Compile(script.Source{Text: `sum([n ** 2 for n in sides])`})
	if err != nil {
		panic(err)
	}
	fmt.Println(program.Run(context.Background(), &script.Env{Scope: value.ObjectOf("sides", []int{3, 4})}))
	// Output: 25 <nil>
}
