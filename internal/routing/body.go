package routing

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// A body is what a request has sent.
type body struct {
	value value.Value // JSON's value, a form's fields, or else the text
	form  url.Values  // nil unless it is one
	// broken is why text that starts as JSON does is none.
	broken error
	// notText is why a flow cannot be given all of a form's fields.
	notText error
}

// checkFields refuses a body that could fill no parameter, since the caller would be told of a success in which it had no part.
func (b body) checkFields() error {
	switch text, isText := b.value.(string); {
	case b.broken != nil:
		return b.broken
	case b.value == nil, value.TypeName(b.value) == "map", isText && strings.TrimSpace(text) == "":
		return nil
	}
	return refusal.Malformed.Errorf("the body must be a JSON object or a form, not a %s", value.TypeName(b.value))
}

func parseBody(contentType string, data []byte, nesting int) (body, error) {
	if len(data) == 0 {
		return body{}, nil
	}
	mediaType, about := contentType, map[string]string(nil)
	if contentType != jsonType {
		mediaType, about, _ = mime.ParseMediaType(contentType) // one that cannot be read is unknown
	}
	if mediaType == "multipart/form-data" {
		form, err := readParts(multipart.NewReader(bytes.NewReader(data), about["boundary"]))
		return formBody(form, about["charset"], err)
	}
	// RFC 8259 makes JSON UTF-8, and some clients add their default charset to it regardless.
	isJSON, charset := mediaType == jsonType || strings.HasSuffix(mediaType, "+json"), about["charset"]
	if isJSON && utf8.Valid(data) {
		charset = ""
	}
	text, err := textfile.DecodeAs(data, charset)
	if err != nil {
		return body{}, err
	}
	// Unless they are told the type, curl calls JSON a form, and fetch calls it plain text.
	start := bytes.TrimSpace(text)
	mayBeJSON := (mediaType == "" || mediaType == formType || mediaType == "text/plain") && len(start) > 0 && (start[0] == '{' || start[0] == '[')
	var broken error
	if isJSON || mayBeJSON {
		// The body lies one level down in request.
		v, err := value.ParseDepth(text, nesting-1)
		if err == nil {
			return body{value: v}, nil
		}
		if broken = refusal.Malformed.Errorf("the body is not valid JSON: %v", err); isJSON || mediaType == formType {
			return body{}, broken
		}
	}
	switch {
	case mediaType == formType:
		form, err := url.ParseQuery(strings.TrimRight(string(textfile.Decode(data)), "\r\n")) // as a file ends
		return formBody(form, charset, err)
	case !utf8.Valid(text):
		return body{}, refusal.Unsupported.Errorf("the body must be JSON, a form or UTF-8 text")
	}
	return body{value: string(text), broken: broken}, nil
}

// formBody takes the fields that a form has in its charset, or the error of reading them.
func formBody(sent url.Values, charset string, err error) (body, error) {
	if err != nil {
		return body{}, refusal.Malformed.Errorf("the form cannot be read: %v", err)
	}
	fields := value.NewObject(len(sent))
	b := body{value: fields, form: make(url.Values, len(sent))}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		texts := append([]string{name}, sent[name]...)
		for i, text := range texts {
			decoded, err := textfile.DecodeAs([]byte(text), charset)
			if err != nil {
				return body{}, err
			}
			if texts[i] = string(decoded); !utf8.Valid(decoded) {
				b.notText = refusal.Unsupported.Errorf("the form's field %.60q is not UTF-8 text; name its charset in the content type, or send bytes in Base64", name)
			}
		}
		name, texts = texts[0], texts[1:]
		if b.form[name] = texts; len(texts) == 1 {
			fields.Set(name, texts[0])
		} else {
			fields.Set(name, listOf(texts))
		}
	}
	return b, nil
}

// readParts reads what a browser makes of FormData. A file counts as its text.
func readParts(parts *multipart.Reader) (url.Values, error) {
	const mostParts = 1000
	form := url.Values{}
	for range mostParts {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one is a form that is cut short
			return form, nil
		} else if err != nil {
			return nil, err
		}
		text, err := io.ReadAll(part)
		if err != nil {
			return nil, err
		}
		form.Add(part.FormName(), string(text))
	}
	return nil, errors.New("it has too many parts")
}
