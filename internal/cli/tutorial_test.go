package cli

import (
	"os"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

func TestTheTutorialWorksAsWritten(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/tutorial.md")
	servicetest.Must(t, err)
	reader := servicetest.NewReader(t, "curl")
	for _, block := range servicetest.Blocks(string(page)) {
		reader.Follow(block)
	}
	if reader.Commands < 10 {
		t.Fatalf("found only %d commands", reader.Commands)
	}
}
