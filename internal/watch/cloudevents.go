package watch

import (
	"cmp"
	"encoding/base64"
	"errors"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/value"
)

// cloudAttribute returns the CloudEvents attribute that a header carries: ce-type
// over HTTP, ce_type on Kafka.
func cloudAttribute(header string) (string, bool) {
	if len(header) > 3 && strings.EqualFold(header[:2], "ce") && (header[2] == '-' || header[2] == '_') {
		return strings.ToLower(header[3:]), true
	}
	return "", false
}

func isBinaryCloudEvent(headers []bus.Header) bool {
	return slices.ContainsFunc(headers, func(h bus.Header) bool {
		name, _ := cloudAttribute(h.Key)
		return name == "specversion"
	})
}

// CloudEvent turns a binary-mode CloudEvent into its structured form, so that a rule
// sees the same in both modes.
func (w *Watcher) CloudEvent(headers []bus.Header, data []byte) ([]byte, error) {
	envelope := value.NewObject(len(headers) + 1)
	for _, h := range headers {
		if name, ok := cloudAttribute(h.Key); ok {
			envelope.Set(name, h.Value)
		}
	}
	for _, name := range []string{"id", "source", "type"} {
		if v, _ := envelope.Get(name); v == nil || v == "" {
			return nil, errors.New("a CloudEvent needs the attribute " + name)
		}
	}
	contentType := (&bus.Record{Headers: headers}).Header(bus.HeaderContentType)
	if contentType != "" {
		envelope.Set("datacontenttype", contentType)
	}
	switch mediaType, _, _ := mime.ParseMediaType(cmp.Or(contentType, "application/json")); {
	case len(data) == 0:
	case strings.HasSuffix(mediaType, "json"):
		v, err := value.ParseDepth(data, w.catalog.Limits.Nesting-1)
		if err != nil {
			return nil, err
		}
		envelope.Set("data", v)
	case utf8.Valid(data):
		envelope.Set("data", string(data))
	default:
		envelope.Set("data_base64", base64.StdEncoding.EncodeToString(data))
	}
	return value.Marshal(envelope), nil
}
