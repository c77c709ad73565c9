package zmb

import (
	"bytes"
	"context"
	"errors"
	"os"
	"testing"

	"github.com/pollen-flow/pollen/script"
	"github.com/pollen-flow/pollen/value"
)

func evaluateIn(ctx context.Context, src script.Source, env *script.Env) (value.Value, error) {
	program, err := Compile(src)
	if err != nil {
		return nil, err
	}
	return program.Run(ctx, env)
}

func readFile(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func parseJSON(t testing.TB, text string) value.Value {
	t.Helper()
	v, err := value.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

func TestConformance(t *testing.T) {
	for line := range bytes.Lines(readFile(t, "testdata/conformance.jsonl")) {
		c := parseJSON(t, string(line)).(*value.Object)
		field := func(name string) value.Value {
			v, _ := c.Get(name)
			return v
		}
		t.Run(field("name").(string), func(t *testing.T) {
			vars, _ := field("vars").(*value.Object)
			got, err := evaluateIn(t.Context(), script.Source{Text: field("script").(string)}, &script.Env{Scope: vars})
			switch wantError := field("error") == true; {
			case errors.Is(err, errInternal), (err != nil) != wantError:
				t.Errorf("got %s and the error %v", value.Marshal(got), err)
			case !value.Equal(got, field("value")):
				t.Errorf("got %s, want %s", value.Marshal(got), value.Marshal(field("value")))
			}
		})
	}
}
