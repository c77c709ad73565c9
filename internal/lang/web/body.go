package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/pollen-flow/pollen/internal/lang/digest"
	"github.com/pollen-flow/pollen/internal/spec/document"
	"github.com/pollen-flow/pollen/value"
)

// data is a part of a request's body: a text, dataList, dataMap or dataFixed.
type data any

type (
	dataList  []data
	dataMap   []dataMember
	dataFixed struct {
		value    value.Value
		spelling string
	}
	dataMember struct {
		key   text
		value data
	}
)

func (r reader) readData(n *document.Node) data {
	switch n.Kind {
	case document.List:
		list := dataList{}
		for _, item := range n.Items {
			r.missing(item, "an item of data")
			list = append(list, r.readData(item))
		}
		return list
	case document.Map:
		members := dataMap{}
		for _, m := range n.Members {
			r.missing(m.Value, m.Key.Text)
			members = append(members, dataMember{r.split(m.Key), r.readData(m.Value)})
		}
		return members
	}
	if _, isText := n.Value().(string); isText {
		return r.split(n)
	}
	return dataFixed{n.Value(), n.Text}
}

// lone reports whether the text is exactly one placeholder.
func (t text) lone() bool { return len(t.holes) == 1 && t.literals[0] == "" && t.literals[1] == "" }

// value fills in data. With spelled, a number that the author wrote is its text, as in a URL, unless it is inside a map.
func (f filler) value(d data, spelled bool) value.Value {
	switch d := d.(type) {
	case text:
		if d.lone() {
			return f.inserts[d.holes[0]].Value
		}
		return f.plain(d)
	case dataList:
		list := make([]value.Value, len(d))
		for i, item := range d {
			list[i] = f.value(item, spelled)
		}
		return list
	case dataMap:
		object := value.NewObject(len(d))
		for _, m := range d {
			object.Set(f.plain(m.key), f.value(m.value, false))
		}
		return object
	}
	fixed := d.(dataFixed)
	if _, isBool := fixed.value.(bool); spelled && fixed.value != nil && !isBool {
		return fixed.spelling
	}
	return fixed.value
}

const amidText = "other text; give it a default with ??"

// refuseNullInText keeps Hello #{name} from going out as Hello null. A placeholder that stands alone may be null.
func (f filler) refuseNullInText(d data) (err error) {
	switch d := d.(type) {
	case text:
		if !d.lone() {
			return f.refuseNull(d, amidText)
		}
	case dataList:
		for _, item := range d {
			err = cmp.Or(err, f.refuseNullInText(item))
		}
	case dataMap:
		for _, m := range d {
			err = cmp.Or(err, f.refuseNull(m.key, "a key"), f.refuseNullInText(m.value))
		}
	}
	return err
}

func parseEncoding(text string) (isBase64 bool, err error) {
	name := strings.ToLower(strings.TrimSpace(text))
	if name != "" && name != "base64" {
		return false, fmt.Errorf("unknown encoding %.40q; the only one is base64, and a charset goes in the Content-Type header", text)
	}
	return name != "", nil
}

func decodeBase64(v value.Value) ([]byte, error) {
	text, ok := v.(string)
	if !ok {
		return nil, errors.New("encoding: base64 needs text in data; in a multipart form, put it in the file's own map")
	}
	data, err := digest.DecodeBase64(text)
	if err != nil {
		return nil, fmt.Errorf("data is not Base64, which encoding says it is: %w", err)
	}
	return data, nil
}

func (f filler) addBody(r *Request) error {
	if f.data == nil {
		return nil
	}
	declared := parseMedia(r.header.Get("Content-Type"))
	body, contentType, err := f.buildBody(declared)
	switch {
	case err != nil || body == nil:
		return err
	case len(body) > 0 && f.plain(f.verb) == "":
		return errors.New(dataNeedsVerb)
	case strings.HasPrefix(contentType, multipartType):
		r.header.Set("Content-Type", contentType) // it names the boundary
	default:
		r.SetDefaultHeader("Content-Type", contentType)
	}
	if r.body, r.secretInBody = body, f.secretInData; r.secretInBody {
		r.secrets = r.secrets.withBytes(func(text string) ([]byte, error) { return declared.encode([]byte(text)) })
		if f.plain(f.encoding) != "" || declared.kind == multipartType {
			r.secrets = r.secrets.withBytes(digest.DecodeBase64)
		}
	}
	return r.checkSize("the request's body", len(body))
}

// buildBody returns the body, or nil, and the type that it has if the flow declares none.
func (f filler) buildBody(declared media) (body []byte, contentType string, err error) {
	isBase64, err := parseEncoding(f.plain(f.encoding))
	if err != nil {
		return nil, "", err
	}
	if t, ok := f.data.(text); ok && !t.lone() && !isBase64 {
		if body, contentType, err = f.fillText(t, declared); err != nil {
			return nil, "", err
		}
		body, err = cmp.Or(declared, parseMedia(contentType)).encode(body)
		return body, contentType, err
	}
	if err := f.refuseNullInText(f.data); err != nil {
		return nil, "", err
	}
	v := f.value(f.data, false)
	text, isText := v.(string)
	switch {
	case v == nil:
		return nil, "", nil
	case isBase64:
		body, err = decodeBase64(v)
		return body, bytesType, err
	case isText:
		body, contentType = []byte(text), textType
	case declared.kind == formType || declared.kind == multipartType:
		return f.buildForm(declared)
	case declared.isXML() || strings.HasPrefix(declared.kind, "multipart/"):
		return nil, "", fmt.Errorf("data that is not text would be sent as JSON, but the Content-Type is %s; write data as text", declared.kind)
	default:
		body, contentType = value.Marshal(v), jsonType
	}
	body, err = declared.encode(body)
	return body, contentType, err
}

// fillText fills in a body that was written as text, so that no value can change its structure.
func (f filler) fillText(t text, declared media) (body []byte, contentType string, err error) {
	outline := strings.TrimSpace(t.join(func(int) string { return "1" }))
	switch {
	case declared.kind == formType:
		body, err = f.formText(t, declared)
		return body, formType, err
	case declared.isXML() || declared.kind == htmlType:
		body, err = f.markupText(t, declared.kind == htmlType)
		return body, declared.kind, err
	case (strings.HasPrefix(outline, "{") || strings.HasPrefix(outline, "[")) && json.Valid([]byte(outline)):
		body, err = f.jsonText(t, f.escaping(asJSON))
		return body, jsonType, err
	case strings.Contains(declared.kind, "json"):
		// Such as JSON Lines. Outside quotes, a placeholder may be any piece of the text.
		body, err = f.jsonText(t, f.text)
		return body, jsonType, err
	case declared.kind == "" && len(t.holes) > 0:
		if kind := markupType(outline); kind != "" {
			body, err = f.markupText(t, kind == htmlType)
			return body, kind, err
		}
	}
	return []byte(f.plain(t)), textType, f.refuseNull(t, amidText)
}

func (f filler) escaping(escape func(string) string) func(hole int) string {
	return func(hole int) string {
		if f.Placeholders[hole].Raw {
			return f.text(hole)
		}
		return escape(f.text(hole))
	}
}

func asJSON(s string) string {
	if json.Valid([]byte(s)) {
		return s
	}
	return string(value.Marshal(s))
}

func (f filler) jsonText(t text, outsideQuotes func(hole int) string) ([]byte, error) {
	insideQuotes := f.escaping(inJSON)
	var body []byte
	quoted := false
	for i, hole := range t.holes {
		literal := t.literals[i]
		for j := 0; j < len(literal); j++ {
			switch literal[j] {
			case '\\':
				j++
			case '"':
				quoted = !quoted
			}
		}
		insert := outsideQuotes
		if quoted {
			if err := f.refuseNull(text{holes: []int{hole}}, amidText); err != nil {
				return nil, err
			}
			insert = insideQuotes
		}
		body = append(append(body, literal...), insert(hole)...)
	}
	return append(body, t.literals[len(t.holes)]...), nil
}
