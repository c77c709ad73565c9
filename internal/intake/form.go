package intake

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/spec/textfile"
	"github.com/pollen-flow/pollen/value"
)

const (
	encodedForm   = "application/x-www-form-urlencoded"
	multipartForm = "multipart/form-data"
	// mostFormFields bounds the memory that parsing takes, which is many times the text of a short field.
	mostFormFields = 10_000
)

// IsForm reports whether a content type is that of a form.
func IsForm(contentType string) bool {
	return hasPrefixFold(contentType, encodedForm) || hasPrefixFold(contentType, multipartForm)
}

// startOfForm tells a form from the JSON that curl -d labels as one, even if that is broken or has a stray quote.
var startOfForm = regexp.MustCompile(`^[^={}"'\s\x00]+=`)

// FormAsJSON gives a form as an object of texts, or the text of its field payload if it has no other. Any other body is returned as it is.
func (d *Decoder) FormAsJSON(contentType string, body []byte) ([]byte, error) {
	if !IsForm(contentType) {
		return body, nil
	}
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if mediaType != multipartForm && (IsArray(body) || !startOfForm.Match(body)) {
		return body, nil
	}
	if limit := d.Limits.EventBytes; len(body) > FormBytes(limit) {
		return nil, refusal.TooLarge.Errorf("the form is over the event limit of %d bytes", limit)
	}
	f := &form{fields: value.NewObject(0), charset: parameters["charset"]}
	var err error
	if mediaType == multipartForm {
		err = f.readParts(multipart.NewReader(bytes.NewReader(body), parameters["boundary"]))
	} else {
		err = f.readPairs(string(bytes.TrimRight(body, "\r\n")))
	}
	if err != nil {
		return nil, err
	}
	if f.count == 1 && f.fields.Keys()[0] == "payload" {
		return []byte(textOf(f.fields, "payload")), nil
	}
	return value.Marshal(f.fields), nil
}

// FormBytes is how long a form may be whose event has at most eventBytes, since an escape takes three bytes for one.
func FormBytes(eventBytes int) int { return len("payload=") + 3*eventBytes }

type form struct {
	fields  *value.Object
	charset string
	count   int
}

func (f *form) readPairs(text string) error {
	for pair := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '&' }) {
		rawName, rawText, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		text, textErr := url.QueryUnescape(rawText)
		if err := cmp.Or(nameErr, textErr); err != nil {
			return fmt.Errorf("the form's field %.60q: %w; write a percent sign as %%25", rawName, err)
		}
		if err := f.add(name, text); err != nil {
			return err
		}
	}
	return nil
}

func (f *form) readParts(parts *multipart.Reader) error {
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // a form that is cut short wraps it
			return nil
		}
		var text []byte
		if err == nil {
			text, err = io.ReadAll(part)
		}
		switch {
		case err != nil:
			return fmt.Errorf("cannot read the form: %w", err)
		case part.FileName() != "":
			return refusal.Unsupported.Errorf("the form's field %.60q is a file, and an event has only texts", part.FormName())
		}
		if err := f.add(part.FormName(), string(text)); err != nil {
			return err
		}
	}
}

// add makes a list of a field that is repeated, as those of checkboxes are.
func (f *form) add(name, text string) (err error) {
	if f.count++; f.count > mostFormFields {
		return refusal.TooLarge.Errorf("a form may have at most %d fields", mostFormFields)
	}
	if name, err = f.decoded(name); err == nil {
		text, err = f.decoded(text)
	}
	if err != nil {
		return err
	}
	switch earlier, _ := f.fields.Get(name); earlier := earlier.(type) {
	case nil:
		f.fields.Set(name, text)
	case []value.Value:
		f.fields.Set(name, append(earlier, text))
	default:
		f.fields.Set(name, []value.Value{earlier, text})
	}
	return nil
}

func (f *form) decoded(text string) (string, error) {
	data, err := textfile.DecodeAs([]byte(text), f.charset)
	if err == nil && !utf8.Valid(data) {
		err = errors.New("the form is not UTF-8; name its charset in its content type, as in charset=ISO-8859-1")
	}
	return string(data), err
}
