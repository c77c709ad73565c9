package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestASecretIsItsInputLessOneLineBreak(t *testing.T) {
	for input, want := range map[string]string{
		"007": "007", "007\n": "007", "007\r\n": "007", "\ufeff007\r\n": "007", " a b \n": " a b ", "a\r\nb\n\n": "a\r\nb\n", //nolint:gocritic // the blanks are the point
	} {
		r := remote{cmd: new(cobra.Command)}
		r.cmd.SetIn(strings.NewReader(input))
		if got, err := r.readSecret(t.Context(), "A"); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", input, got, err, want)
		}
	}
}
