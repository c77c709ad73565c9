package server_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/pollen-flow/pollen/internal/servicetest"
)

// The page's files are served as one project, in which each topic asks for the secret that it names.
func TestTheManualsWebhooksLoadAsWritten(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/webhooks.md")
	servicetest.Must(t, err)
	config := servicetest.Config(t)
	config.Project = t.TempDir()
	for _, block := range regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```").FindAllSubmatch(manual, -1) {
		file := filepath.Join(config.Project, string(block[1]))
		servicetest.Must(t, os.MkdirAll(filepath.Dir(file), 0o755))
		servicetest.Must(t, os.WriteFile(file, block[2], 0o644))
	}
	s := servicetest.Start(t, config)
	topics := regexp.MustCompile(`# topics/(\w+)\.yaml\n.*secret: (\w+)`).FindAllStringSubmatch(string(manual), -1)
	if len(topics) == 0 {
		t.Fatal("the manual shows no topic")
	}
	for _, topic := range topics {
		s.Expect(200, "GET", "/v1/topics/"+topic[1], "", "POLLEN_SECRET_"+topic[2])
	}
}
