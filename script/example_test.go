package script_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

// picker is a language whose scripts list variables, and give an object of them.
type picker struct{}

func (picker) Compile(src script.Source) (script.Program, error) {
	names := strings.Fields(src.Text)
	if len(names) == 0 {
		return nil, &script.Error{Line: 1, Column: 1, Message: "expected a name"}
	}
	return pick(names), nil
}

type pick []string

func (names pick) Run(_ context.Context, env *script.Env) (value.Value, error) {
	picked := value.NewObject(len(names))
	for _, name := range names {
		v, ok := env.Scope.Get(name)
		if !ok {
			return nil, &script.Error{Message: name + " is not defined", Undefined: name}
		}
		picked.Set(name, v)
	}
	return picked, nil
}

// Traits spares each run a goroutine, and a durable run the recording of its result.
func (pick) Traits() script.Traits { return script.Traits{Cheap: true, Repeatable: true} }

// A language of one's own. To use it in flows, put it in flow.Config.Engines.
func ExampleEngine() {
	var engine script.Engine = picker{}
	program, err := engine.Compile(script.Source{Text: "sku qty"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(program.Run(context.Background(), &script.Env{Scope: value.ObjectOf("qty", 3, "price", 4, "sku", "jam")}))
	fmt.Println(program.Run(context.Background(), &script.Env{Scope: value.ObjectOf("sku", "jam")}))
	// Output:
	// {"sku":"jam","qty":3} <nil>
	// <nil> qty is not defined
}
