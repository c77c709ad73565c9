package flow_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

func Example() {
	f, err := flow.Load("square.yaml", []byte(`
params: {a: int, b: int}
nodes:
  sum: {body: a + b}
  square: {body: sum ** 2, depends: [sum]}
`), flow.Config{})
	if err != nil {
		log.Fatal(err)
	}
	params := value.ObjectOf("a", 10, "b", 20)
	fmt.Println(f.Run(context.Background(), params, flow.Options{}))
	fmt.Println(f.Run(context.Background(), params, flow.Options{Target: "sum"}))
	// Output:
	// 900 <nil>
	// 30 <nil>
}

// dollars is a language whose scripts are text with $names in it.
type dollars struct{}

func (dollars) Compile(src script.Source) (script.Program, error) { return dollarText(src.Text), nil }

type dollarText string

func (text dollarText) Run(_ context.Context, env *script.Env) (result value.Value, err error) {
	result = os.Expand(string(text), func(name string) string {
		v, ok := env.Scope.Get(name)
		if !ok {
			err = &script.Error{Message: "there is no $" + name, Undefined: name}
		}
		return value.Text(v)
	})
	return result, err
}

func ExampleConfig_engines() {
	f, err := flow.Load("greet.yaml", []byte(`
params: {name: string}
nodes:
  unread: {body: 1 + 2}
  greeting: {engine: dollars, body: "Hello $name, you have $unread letters", depends: [unread]}
`), flow.Config{Engines: map[string]script.Engine{"dollars": dollars{}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(f.Run(context.Background(), value.ObjectOf("name", "there"), flow.Options{}))
	// Output: Hello there, you have 3 letters <nil>
}

func ExampleLoad_problems() {
	_, err := flow.Load("total.yaml", []byte(`nodes:
  price: {body: 5}
  total: {body: price * 2, depends: [prise], timout: 1s}
`), flow.Config{})
	fmt.Println(err)
	// Output:
	// total.yaml:3:38: unknown node "prise" in depends; did you mean "price"?
	// total.yaml:3:46: unknown key "timout" in node "total"; did you mean "timeout"?
}

func ExampleFlow_Record() {
	f, err := flow.Load("price.yaml", []byte(`
params: {kg: int}
nodes:
  price: {any: [letter, parcel]}
  letter: {when: kg < 2, body: 1.55}
  parcel: {body: "console.log('weighs', kg); 4 + kg"}
`), flow.Config{})
	if err != nil {
		log.Fatal(err)
	}
	record := f.Record(context.Background(), value.ObjectOf("kg", 5), flow.Options{Observer: func(event flow.Event) {
		if event.Kind == flow.NodePrinted {
			fmt.Println(event.Node, "printed:", event.Text)
		}
	}})
	for _, node := range record.Nodes {
		fmt.Println(node.Name, node.Status, node.Result)
	}
	// Output:
	// parcel printed: weighs 5
	// price succeeded 9
	// letter skipped <nil>
	// parcel succeeded 9
}
