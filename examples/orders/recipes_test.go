package main

import (
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// The recipes, and the README's first job, are tested here because they call this package's shop. Each is followed
// in a folder of its own, and the shop must log exactly what the recipe's text block shows.
func TestTheRecipesWorkAsWritten(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/recipes.md")
	servicetest.Must(t, err)
	recipes := strings.Split(string(page), "\n## ")[1:]
	if len(recipes) == 0 {
		t.Fatal("the page has no recipes")
	}
	readme, err := os.ReadFile("../../README.md")
	servicetest.Must(t, err)
	firstJob := strings.Split(string(readme), "\n## ")[1]
	for _, recipe := range append(recipes, firstJob) {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			shopLog, err := os.Create(filepath.Join(t.TempDir(), "shop.log"))
			servicetest.Must(t, err)
			defer shopLog.Close()
			api := httptest.NewServer(logCalls(log.New(shopLog, "", 0), newShop().handler()))
			defer api.Close()

			blocks := servicetest.Blocks(strings.ReplaceAll(recipe, "http://127.0.0.1:8081", api.URL))
			firstCommands := slices.IndexFunc(blocks, func(block servicetest.Block) bool { return block.Language == "console" })
			if firstCommands < 1 {
				t.Fatal("a recipe has files, and then commands")
			}
			reader, wantLog := servicetest.NewReader(t, "curl", "openssl"), ""
			for i, block := range blocks {
				if i == firstCommands {
					reader.Enter("pollen serve .", "")
				}
				if block.Language == "text" {
					wantLog += block.Text
				} else {
					reader.Follow(block)
				}
			}
			got, err := os.ReadFile(shopLog.Name())
			servicetest.Must(t, err)
			if string(got) != wantLog {
				t.Errorf("the shop logged:\n%sbut the page has:\n%s", got, wantLog)
			}
		})
	}
}
