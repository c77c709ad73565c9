package document

import (
	"bytes"
	"math"

	"go.yaml.in/yaml/v4"

	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// Of returns a value as a document.
func Of(v value.Value) *Node { return reparse(value.Marshal(v)) }

// reparse reads text that has been within the limits before. It returns nil if that has a fault.
func reparse(text []byte) *Node {
	var problems diag.Problems
	if root := Parse("", text, Limits{Bytes: math.MaxInt, Nesting: len(text) + 1}, &problems); len(problems) == 0 {
		return root
	}
	return nil
}

// YAML writes n in blocks, without its comments. Numbers keep their spelling.
func (n *Node) YAML() []byte {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(n.toYAML()) // every tree of text can be written
	_ = encoder.Close()
	return text.Bytes()
}

func (n *Node) toYAML() *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text}
	switch _, isText := n.scalar.(string); {
	case n.Kind == List:
		y.Kind, y.Style = yaml.SequenceNode, yaml.FlowStyle
		for _, item := range n.Items {
			if y.Content = append(y.Content, item.toYAML()); item.Kind != Scalar {
				y.Style = 0
			}
		}
	case n.Kind == Map:
		y.Kind = yaml.MappingNode
		for _, m := range n.Members {
			y.Content = append(y.Content, m.Key.toYAML(), m.Value.toYAML())
		}
	case n.IsNull():
		y.Value = "null"
	case isText:
		if y.Tag = "!!str"; value.TypeName(coreScalar(n.Text)) != "string" {
			y.Style = yaml.DoubleQuotedStyle
		}
	}
	return y
}
