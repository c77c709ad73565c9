package catalog

import (
	"errors"
	"fmt"

	"github.com/pollen-flow/pollen/internal/auth"
	"github.com/pollen-flow/pollen/internal/connect"
)

var varKind = &Kind{
	Name: KindVar, Doc: "Plain text that differs between installations, such as a server's address.", Keys: new(varKeys),
	Route: "/v1/vars", nameKey: "name", names: placeholderName, compile: compileVar,
}

type varKeys struct {
	Name  string `key:"name" doc:"A placeholder inserts it with #{var.NAME}."`
	Value string `key:"value" doc:"It must be given, and may be empty."`
	commonKeys
}

// A varText is what a var compiles to.
type varText string

func compileVar(in *compiler) any {
	var keys varKeys
	in.readKeys(&keys)
	if in.root.Get("value").IsNull() && len(in.Problems) == 0 {
		in.Addf(in.root.Position, `a var needs the key "value"`)
	}
	in.CheckText(in.root.Get("value"))
	return varText(keys.Value)
}

// Vars resolves #{var.NAME} for an owner's definitions. Only the admin's also see the environment.
func (c *Catalog) Vars(owner string) func(string) (string, error) {
	return func(name string) (string, error) {
		if entry := c.Get(KindVar, owner, name); entry != nil {
			return string(specOf[varText](entry)), entry.Broken
		}
		advice := "it is not set; add it with POST /v1/vars"
		if c.May(auth.As(owner), auth.Read, auth.Service{}) {
			text, err := connect.VarFromEnvironment(name)
			if err == nil {
				return text, nil
			}
			advice = fmt.Sprintf("%s, or %v", advice, err)
		}
		return "", errors.New(advice)
	}
}

// CheckVarName refuses a name that a placeholder could not have.
func CheckVarName(name string) error {
	if !placeholderName.allows(name) {
		return fmt.Errorf("a var's name must be %s, and %.100q is not", placeholderName.form, name)
	}
	return nil
}
