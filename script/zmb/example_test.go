package zmb_test

import (
	"context"
	"fmt"
	"log"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/script/zmb"
	"github.com/pollen-flow/pollen/value"
)

func ExampleEngine() {
	program, err := zmb.Engine{}.Compile(script.Source{Text: "sum(prices) as { $.o * qty }"})
	if err != nil {
		log.Fatal(err)
	}
	scope := value.ObjectOf("prices", []float64{0.1, 0.7}, "qty", 3)
	total, err := program.Run(context.Background(), &script.Env{Scope: scope})
	fmt.Println(total, err)
	// Output: 2.4 <nil>
}
