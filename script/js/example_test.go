package js_test

import (
	"context"
	"fmt"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/script/js"
	"github.com/pollen-flow/pollen/value"
)

func Example() {
	program, err := js.Engine{}.Compile(script.Source{Text: `{id, next: id + 1n}`})
	if err != nil {
		panic(err)
	}
	fmt.Println(program.Run(context.Background(), &script.Env{Scope: value.ObjectOf("id", int64(7615917337495251231))}))
	// Output: {"id":7615917337495251231,"next":7615917337495251232} <nil>
}
