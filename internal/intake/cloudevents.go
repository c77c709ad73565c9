package intake

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

// A CloudMode is the way in which a request or a record carries CloudEvents.
type CloudMode int

// The modes of the CloudEvents bindings.
const (
	NoCloudEvent   CloudMode = iota
	BinaryMode               // the headers hold the attributes, and the body is the data
	StructuredMode           // the body is the whole event
	BatchMode                // the body is a list of whole events
)

var requiredAttributes = []string{"specversion", "id", "source", "type"}

// CloudModeOf goes by the content type first, since a structured event may repeat its attributes as headers.
func CloudModeOf(headers []bus.Header) CloudMode {
	switch contentType := contentTypeOf(headers); {
	case hasPrefixFold(contentType, "application/cloudevents-batch"):
		return BatchMode
	case hasPrefixFold(contentType, "application/cloudevents"):
		return StructuredMode
	}
	has := func(attribute string) bool {
		return slices.ContainsFunc(headers, func(h bus.Header) bool { return cloudAttribute(h.Key) == attribute })
	}
	if has("specversion") || has("id") && has("source") && has("type") {
		return BinaryMode
	}
	return NoCloudEvent
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func contentTypeOf(headers []bus.Header) string {
	return unquoted(strings.TrimSpace((&bus.Record{Headers: headers}).Header(bus.HeaderContentType)))
}

// unquoted reads a Kafka header whose producer wrote it as a JSON string.
func unquoted(text string) string {
	if strings.HasPrefix(text, `"`) {
		if v, err := value.Parse([]byte(text)); err == nil {
			return value.Text(v)
		}
	}
	return text
}

// cloudAttribute returns the CloudEvents attribute that a header carries, or "". It is
// ce-type over HTTP, and ce_type on Kafka.
func cloudAttribute(header string) string {
	if hasPrefixFold(header, "ce-") || hasPrefixFold(header, "ce_") {
		return strings.ToLower(header[3:])
	}
	return ""
}

// IsTombstone is false for a binary-mode CloudEvent without data, which has no value either.
func IsTombstone(record *bus.Record) bool {
	return record.Value == nil && CloudModeOf(record.Headers) != BinaryMode
}

// BinaryCloudEvent gives a binary-mode CloudEvent its structured form, so that a rule
// sees the same in both modes.
func (d *Decoder) BinaryCloudEvent(headers []bus.Header, data []byte) ([]byte, error) {
	// A version has no quotes of its own, so they show a producer that quotes every header.
	quoted := slices.ContainsFunc(headers, func(h bus.Header) bool {
		return cloudAttribute(h.Key) == "specversion" && strings.HasPrefix(h.Value, `"`)
	})
	event := value.NewObject(len(headers) + 1)
	for _, h := range headers {
		switch name := cloudAttribute(h.Key); {
		case name == "":
		case !utf8.ValidString(h.Value):
			return nil, fmt.Errorf("the CloudEvents attribute %s is not UTF-8", name)
		case quoted:
			event.Set(name, unquoted(h.Value))
		default:
			event.Set(name, h.Value)
		}
	}
	for _, name := range requiredAttributes {
		if textOf(event, name) == "" {
			return nil, errors.New("a CloudEvent needs the attribute " + name)
		}
	}
	contentType := cmp.Or(contentTypeOf(headers), textOf(event, "datacontenttype"))
	if contentType != "" {
		event.Set("datacontenttype", contentType)
	}
	if err := d.setData(event, cmp.Or(contentType, "application/json"), data); err != nil {
		return nil, err
	}
	return value.Marshal(event), nil
}

func textOf(object *value.Object, key string) string {
	v, _ := object.Get(key)
	text, _ := v.(string)
	return text
}

// StructuredBody gives the JSON text of a structured event or a batch, in UTF-8.
func StructuredBody(headers []bus.Header, body []byte) ([]byte, error) {
	mediaType, parameters, _ := mime.ParseMediaType(contentTypeOf(headers))
	if _, format, ok := strings.Cut(mediaType, "+"); ok && format != "json" {
		return nil, refusal.Unsupported.Errorf("the CloudEvents format %.40q is not read; send application/cloudevents+json, or use binary mode", format)
	}
	return textfile.DecodeAs(body, parameters["charset"])
}

// WithCloudData moves a structured CloudEvent's data_base64 to data if it is JSON or text,
// which is where binary mode puts it. Any other event is returned as it is.
func (d *Decoder) WithCloudData(text []byte) ([]byte, error) {
	if !bytes.Contains(text, []byte(`_base64"`)) {
		return text, nil
	}
	fields := gjson.GetManyBytes(text, "specversion", "datacontenttype", "data_base64", "data")
	contentType, encoded := fields[1].Str, fields[2].Str
	if !fields[0].Exists() || encoded == "" || fields[3].Type != gjson.Null || dataKindOf(contentType) == binaryData {
		return text, nil
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("the CloudEvent's data_base64: %w", err)
	}
	sent, err := parseObject(text, d.Limits.Nesting)
	if err != nil {
		return nil, err
	}
	event := value.NewObject(sent.Len())
	for key, v := range sent.All() {
		if key != "data_base64" {
			event.Set(key, v)
		}
	}
	if err := d.setData(event, contentType, data); err != nil {
		return nil, err
	}
	return value.Marshal(event), nil
}

type dataKind int

const (
	binaryData dataKind = iota
	textData
	jsonData
)

// textSubtypes are the formats outside text/* that are text, as a subtype or as the suffix of one.
var textSubtypes = []string{"xml", "yaml", "ndjson", "jsonl", "jsonlines", "json-seq", "csv", "www-form-urlencoded", "javascript", "graphql", "sql", "toml", "jwt"}

// dataKindOf never looks at the data, so that all events of one type have the same shape.
func dataKindOf(contentType string) dataKind {
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	format := strings.TrimPrefix(mediaType[strings.LastIndexAny(mediaType, "/+")+1:], "x-")
	switch {
	case format == "json":
		return jsonData
	case strings.HasPrefix(mediaType, "text/"), slices.Contains(textSubtypes, format), parameters["charset"] != "" && format != "octet-stream":
		return textData
	}
	return binaryData
}

func (d *Decoder) setData(event *value.Object, contentType string, data []byte) (err error) {
	if len(data) == 0 {
		return nil
	}
	kind := dataKindOf(contentType)
	if kind == binaryData {
		event.Set("data_base64", base64.StdEncoding.EncodeToString(data))
		return nil
	}
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if data, err = textfile.DecodeAs(data, parameters["charset"]); err != nil {
		return err
	}
	switch {
	case kind == jsonData:
		v, err := value.ParseDepth(data, d.Limits.Nesting-1)
		if err != nil {
			return fmt.Errorf("the CloudEvent's data is read as JSON unless its content type names another format: %w", err)
		}
		event.Set("data", v)
	case !utf8.Valid(data):
		return fmt.Errorf("the CloudEvent's data is not UTF-8; name its charset, as in %s; charset=ISO-8859-1", mediaType)
	case mediaType == "application/x-www-form-urlencoded" && data[0] == '{': // curl -d sends this type by default
		return errors.New("the CloudEvent's data is labelled as a form, but looks like JSON; send Content-Type: application/json")
	default:
		event.Set("data", string(data))
	}
	return nil
}
