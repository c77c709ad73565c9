package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/value"
)

// sealedFile is where a secret's definition keeps its encrypted value.
const sealedFile = "sealed"

var secretKind = &Kind{
	Name: KindSecret, Doc: "Text that placeholders can use, and that is never shown.", Keys: new(secretKeys), Route: "/v1/secrets", nameKey: "name",
	names: placeholderName, unparsable: "this is not valid JSON or YAML; put the secret's value in quotes",
	compile: compileSecret, save: func(s *saving, entry *Entry) error { return s.tx.EraseFiles(entry.Name) },
}

// placeholderName is the form of a name that follows secret. or var. in a placeholder.
var placeholderName = nameRule{regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,99}$`), "at most 100 letters, digits and underscores, not starting with a digit"}

type secretKeys struct {
	Name  string `key:"name" doc:"A flow inserts it with #{secret.NAME}."`
	Value string `key:"value" writeOnly:"true" doc:"It must be given, and is never shown."`
	commonKeys
}

// compileSecret moves the value of a new secret out of the source, so that only its sealed form is kept.
func compileSecret(in *compiler) any {
	var keys secretKeys
	if in.readKeys(&keys); in.draft.Files[sealedFile] != nil {
		return nil
	}
	if keys.Value == "" && len(in.Problems) == 0 {
		in.Addf(in.root.Position, `a secret needs the key "value"`)
	}
	name := in.entry.Name.Name
	in.entry.Source = value.Marshal(value.ObjectOf("name", name))
	in.entry.Files = map[string][]byte{sealedFile: in.catalog.config.Vault.Seal(in.entry.Owner, name, keys.Value)}
	return nil
}

// Secrets resolves #{secret.NAME} for an owner's flows. Only the admin's also see the environment.
func (c *Catalog) Secrets(owner string) func(context.Context, string) (string, error) {
	return func(_ context.Context, name string) (string, error) {
		if entry := c.Get(KindSecret, owner, name); entry != nil {
			return openSecret(c.config.Vault, entry.Definition)
		}
		if !c.May(auth.As(owner), auth.Read, auth.Service{}) {
			return "", errors.New("it is not set; add it with POST /v1/secrets")
		}
		if secret, ok := os.LookupEnv("POLLEN_SECRET_" + name); ok {
			return secret, nil
		}
		return "", fmt.Errorf("it is not set; add it with POST /v1/secrets, or set POLLEN_SECRET_%s", name)
	}
}
