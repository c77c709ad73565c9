package pql_test

import (
	"fmt"
	"log"
	"time"

	"github.com/pollen-flow/pollen/pql"
	"github.com/pollen-flow/pollen/value"
)

func Example() {
	index := pql.NewIndex[string]()
	for name, text := range map[string]string{
		"large sale": `kind = "sale" and total > 100`,
		"refund":     `kind = "refund"`,
	} {
		rule, err := pql.Parse(text)
		if err != nil {
			log.Fatal(err)
		}
		index.Add(name, rule)
	}
	fmt.Println(index.Match(nil, []byte(`{"kind":"sale","total":250}`), time.Now()))
	// Output: [large sale] <nil>
}

func ExampleParse() {
	_, err := pql.Parse(`kind == "sale"`)
	fmt.Println(err)
	// Output: 1:6: write "=" in place of "=="
}

func ExampleRule_Explain() {
	rule, err := pql.Parse(`kind = "sale" and total > 100`)
	if err != nil {
		log.Fatal(err)
	}
	clause, err := rule.Explain(value.ObjectOf("kind", "sale", "total", 40), time.Now())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(clause)
	// Output:
	// no  kind = "sale" and total > 100
	//     yes kind = "sale"  <- kind is "sale"
	//     no  total > 100  <- total is 40
}

func ExampleExpr_Eval() {
	expr, err := pql.ParseExpr(`price * qty`)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(expr.Eval(value.ObjectOf("price", 4, "qty", 3), time.Now()))
	// Output: 12 <nil>
}
