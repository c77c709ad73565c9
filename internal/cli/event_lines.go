package cli

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/pollen-flow/pollen/internal/diag"
	"github.com/pollen-flow/pollen/value"
)

// eachEventLine calls take with each line that is not blank, and lists the first few that
// it finds broken. take's other error ends the reading. unit is what the user would call a line.
func eachEventLine(file, unit string, input io.Reader, limit int, take func(line int, event []byte) (broken, err error)) (problems diag.Problems, _ error) {
	const maxProblems = 20
	number := 0
	at := func(column int) diag.Position {
		if unit != "line" {
			return diag.Position{File: file}
		}
		return diag.Position{File: file, Line: number, Column: column}
	}
	tooLong := func() {
		problems.Addf(at(1), "%s %d is over the event limit of %d bytes (--event-limit)", unit, number, limit)
	}
	lines := bufio.NewScanner(input)
	lines.Buffer(nil, limit+len("\r\n"))
	for len(problems) < maxProblems && lines.Scan() {
		number++
		event := lines.Bytes()
		if len(bytes.TrimSpace(event)) == 0 {
			continue
		}
		if len(event) > limit {
			tooLong()
			continue
		}
		broken, err := take(number, event)
		if err != nil {
			return nil, err
		}
		if syntax, ok := errors.AsType[*value.SyntaxError](broken); ok {
			problems.Addf(at(1+syntax.Offset), "%s %d is not a JSON object: %v%s", unit, number, syntax.Err, lineEndAdvice(event))
		} else if broken != nil {
			problems.Addf(at(1), "%s %d: %v", unit, number, broken)
		}
	}
	if !errors.Is(lines.Err(), bufio.ErrTooLong) {
		return problems, lines.Err()
	}
	number++
	tooLong()
	return problems, nil
}
