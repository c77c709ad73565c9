package jq_test

import (
	"context"
	"fmt"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/script/jq"
	"github.com/pollen-flow/pollen/value"
)

func Example() {
	program, err := jq.Engine{}.Compile(script.Source{Text: `.words | map(ascii_upcase) | join(" ")`})
	if err != nil {
		panic(err)
	}
	fmt.Println(program.Run(context.Background(), &script.Env{Scope: value.ObjectOf("words", []string{"hello", "jq"})}))
	// Output: HELLO JQ <nil>
}
