package flow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/flow"
)

func TestAnEchoedSecretIsMaskedHoweverItWasSent(t *testing.T) {
	t.Parallel()
	// Each secret starts with open, which is 6f70656e in hex. YW5uOm9w is ann:op in Base64.
	stored := map[string]string{"KEY": `open "sé?/ame" & <co>`, "LINES": "open\nsesame ]]> \t!\n", "BYTES": "b3BlbiBzZXNhbWU="}
	lookUp := func(_ context.Context, name string) (string, error) { return stored[name], nil }
	const form = "application/x-www-form-urlencoded"
	requests := []string{
		`url: "a.test/#{secret.KEY}?key=#{secret.KEY}"`,
		`url: "https://ann:#{secret.KEY}@a.test"`,
		`url: a.test, header: {Authorization: "Basic #{base64('ann:' + secret.KEY)}", X-Key: "#{hex(secret.KEY)}"}`,
		`url: a.test, verb: post, data: {key: "#{secret.KEY}", lines: "#{secret.LINES}"}`,
		`url: a.test, verb: post, data: "<a b='#{secret.LINES}'><![CDATA[#{secret.LINES}]]></a>"`,
		`url: a.test, verb: post, data: {key: "#{secret.KEY}"}, header: {Content-Type: ` + form + `}`,
		`url: a.test, verb: post, data: {key: "#{secret.KEY}"}, header: {Content-Type: "` + form + `; charset=ISO-8859-1"}`,
		`url: a.test, verb: post, data: "#{secret.BYTES}", encoding: base64`,
		`url: a.test, verb: post, data: {key: {filename: k, data: "#{secret.BYTES}", encoding: base64}}, header: {Content-Type: multipart/form-data}`,
	}
	asGo := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	}
	echoes := map[string]func(string) string{
		"as it came": strings.Clone, "in HTML": html.EscapeString, "in Go's JSON": asGo, "in Python's JSON": strconv.QuoteToASCII,
		"in PHP's JSON": func(text string) string { return strings.ReplaceAll(strconv.QuoteToASCII(text), "/", `\/`) },
	}
	for _, request := range requests {
		f := load(t, "nodes: {call: {http: {"+request+"}}}")
		for name, echo := range echoes {
			client := inMemory(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				w.Header().Set("Content-Type", "text/html") // so that JSON is not parsed, which would undo its escapes
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprint(w, echo(fmt.Sprintln(r.URL.RequestURI(), r.Header.Get("Authorization"), r.Header.Get("X-Key"), string(body))))
			})
			record := f.Record(t.Context(), nil, flow.Options{Client: client, Secret: lookUp})
			wantFailure(t, record, flow.CodeHTTP, "400")
			kept := record.Error.Excerpt
			if !strings.Contains(kept, "***") || strings.Contains(kept, "open") || strings.Contains(kept, "YW5uOm9w") || strings.Contains(kept, "6f70656e") {
				t.Errorf("%s, echoed %s: %s", request, name, kept)
			}
		}
	}
}
