package value_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/value"
)

func parse(t *testing.T, text string) value.Value {
	t.Helper()
	v, err := value.Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%s): %v", text, err)
	}
	return v
}

func TestParseKeepsTypesDigitsAndOrder(t *testing.T) {
	long := "-" + strings.Repeat("1000000007", 700)
	for _, c := range []struct{ in, goType, out string }{
		{"7615917337495251231", "int64", "7615917337495251231"},
		{"9223372036854775808", "*big.Int", "9223372036854775808"},
		{long, "*big.Int", long},
		{"3.0", "float64", "3.0"},
		{"1e3", "float64", "1000.0"},
		{"0.30000000000000004", "float64", "0.30000000000000004"},
		{"0.550000000000000000000", "float64", "0.55"},
		{"0.12345678901234567890123", "value.Decimal", "0.12345678901234567890123"},
		{"1e999", "value.Decimal", "1e999"},
		{"1e-999", "value.Decimal", "1e-999"},
		{`"\u00e9<\n"`, "string", `"é<\n"`},
		{`"cut \ud83d\u0021"`, "string", "\"cut \uFFFD!\""},
		{` {"z": 1, "a": [], "z": {}} `, "*value.Object", `{"z":{},"a":[]}`},
	} {
		v := parse(t, c.in)
		if goType, out := fmt.Sprintf("%T", v), string(value.Marshal(v)); goType != c.goType || out != c.out {
			t.Errorf("%.40s: got %s %.40s, want %s %.40s", c.in, goType, out, c.goType, c.out)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", `{"a":trueish}`, `{"a":1,"b":[}`, `{"a":1} x`, `[1,]`, "\"\xff\"", `{"a"`} {
		if v, err := value.Parse([]byte(text)); err == nil {
			t.Errorf("%q: got %v", text, v)
		}
	}
	nest := func(n int) []byte { return []byte(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	if _, err := value.Parse(nest(value.MaxDepth)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := value.Parse(nest(value.MaxDepth + 1)); !errors.Is(err, value.ErrLimit) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestEqual(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"3", "3.0", true},
		{"-0.0", "0", true},
		{"9007199254740993", "9007199254740992.0", false},
		{"18446744073709551616", "18446744073709551616.0", true},
		{`"7"`, "7", false},
		{"null", "[]", false},
		{`{"a":1,"b":[2]}`, `{"b":[2.0],"a":1}`, true},
		{`{"a":null}`, `{"b":null}`, false},
		{"[1,2]", "[2,1]", false},
	} {
		if got := value.Equal(parse(t, c.a), parse(t, c.b)); got != c.want {
			t.Errorf("Equal(%s, %s) = %v", c.a, c.b, got)
		}
	}
}

func TestLargeObjectKeepsOrderAndClonesApart(t *testing.T) {
	o := value.NewObject(0)
	for i := 40; i > 0; i-- {
		o.Set(fmt.Sprint(i), int64(i))
	}
	clone := o.Clone()
	clone.Set("7", "seven")
	clone.Set("new", true)
	if v, _ := o.Get("7"); v != int64(7) || o.Len() != 40 {
		t.Errorf("the original changed: %v", o)
	}
	if key, v := clone.At(33); key != "7" || v != "seven" {
		t.Errorf("member 33 is %s: %v", key, v)
	}
}

func TestCheckStopsAtLimits(t *testing.T) {
	var doubled value.Value = "x"
	for range 100 {
		doubled = []value.Value{doubled, doubled}
	}
	cycle := make([]value.Value, 1)
	cycle[0] = cycle
	for name, v := range map[string]value.Value{"doubled": doubled, "cycle": cycle} {
		if err := value.Check(v, 200, 1<<16); !errors.Is(err, value.ErrLimit) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFrom(t *testing.T) {
	v, err := value.From(map[string]any{"b": []any{1, big.NewInt(2), uint64(math.MaxUint64)}, "a": float32(0.5)})
	if got := value.Text(v); err != nil || got != `{"a":0.5,"b":[1,2,18446744073709551615]}` {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := value.From(math.NaN()); err == nil {
		t.Error("NaN was accepted")
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"a":[1,2.50,"\ud83d\ude00",null,1e400],"a":123456789012345678901}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		v, err := value.Parse(data)
		if err != nil {
			if json.Valid(data) && utf8.Valid(data) && !errors.Is(err, value.ErrLimit) {
				t.Fatalf("valid JSON was refused: %v", err)
			}
			return
		}
		if !json.Valid(data) {
			t.Fatal("invalid JSON was accepted")
		}
		if again := parse(t, string(value.Marshal(v))); !value.Equal(v, again) {
			t.Fatalf("%v came back as %v", v, again)
		}
	})
}

func Example() {
	order, _ := value.Parse([]byte(`{"id": 7615917337495251231, "total": 12.0}`))
	id, _ := order.(*value.Object).Get("id")
	fmt.Println(id, value.Text(order))
	// Output: 7615917337495251231 {"id":7615917337495251231,"total":12.0}
}

func ExampleFrom() {
	v, err := value.From(map[string]any{"sizes": []int{1, 2}, "id": uint64(1) << 63})
	fmt.Println(value.Text(v), err)
	// Output: {"id":9223372036854775808,"sizes":[1,2]} <nil>
}
