package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pollen-flow/pollen/internal/catalog"
	"github.com/pollen-flow/pollen/internal/runs"
	"github.com/pollen-flow/pollen/internal/spec"
	"github.com/pollen-flow/pollen/internal/spec/diag"
	"github.com/pollen-flow/pollen/value"
)

// A doc is what the OpenAPI document says of a route. Schemas come from the types of body and reply,
// or from the description of a [*catalog.Kind].
type doc struct {
	summary     string
	query       []string // the only parameters that the route takes, beside those of a list
	anyQuery    bool     // it takes others too, and checks them itself
	body, reply any
	status      int    // of success; 200 by default
	also        int    // another status of success, with the same reply
	list        bool   // the reply is a page of them
	conditional bool   // it honours If-Match and If-None-Match
	text        string // the media type of a reply that is not one JSON value
	// The body may also be YAML, JSON Lines, or a record with its schema id.
	yaml, lines, framed bool
}

func openAPIRoute(routes []route, version string) route {
	text := sync.OnceValues(func() ([]byte, error) { return json.Marshal(describe(routes, version)) })
	return route{method: "GET", path: "/openapi.json", right: anyone, handle: func(r *request) error {
		body, err := text()
		if err == nil {
			r.send(http.StatusOK, "application/json", body[:len(body):len(body)])
		}
		return err
	}}
}

const schemaPrefix = "#/components/schemas/"

func describe(routes []route, version string) *huma.OpenAPI {
	schemas := huma.NewMapRegistry(schemaPrefix, func(t reflect.Type, hint string) string {
		switch t {
		case reflect.TypeFor[runs.View]():
			return "Run"
		case reflect.TypeFor[diag.Problem](), reflect.TypeFor[*diag.Problem]():
			return "Mistake"
		}
		return huma.DefaultSchemaNamer(t, hint)
	})
	schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[any]())
	schemas.RegisterTypeAlias(reflect.TypeFor[*value.Object](), reflect.TypeFor[map[string]any]())
	api := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "Pollen", Version: version, Description: "Turns events into workflow runs."},
		Components: &huma.Components{
			Schemas:         schemas,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
	for _, rt := range routes {
		api.AddOperation(operation(rt, schemas))
	}
	definitions := map[string]*huma.Schema{}
	for _, kind := range catalog.Kinds {
		definitions[schemaName(kind)] = definitionSchema(kind, schemas)
	}
	for name, schema := range schemas.Map() {
		schema.AdditionalProperties = nil // later versions may add fields
		admitNulls(schema, schemas.TypeFromRef(schemaPrefix+name))
	}
	maps.Copy(schemas.Map(), definitions)
	return api
}

func schemaName(kind *catalog.Kind) string { return strings.ToUpper(kind.Name[:1]) + kind.Name[1:] }

// definitionSchema gives each key the one type in which it is shown. `pollen schema` has the other spellings.
func definitionSchema(kind *catalog.Kind, schemas huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeObject, Description: kind.Doc, Properties: map[string]*huma.Schema{}}
	for _, field := range spec.Fields(kind.Keys) {
		property := propertyOf(field, schemas)
		if schema.Properties[field.Key] = property; kind.Envelope != nil {
			property.WriteOnly, property.Description = true, property.Description+" It goes inside definition, if that is given."
		} else if field.Required {
			schema.Required = append(schema.Required, field.Key)
		}
	}
	if kind.Envelope != nil {
		for _, field := range spec.Fields(kind.Envelope) {
			schema.Properties[field.Key] = propertyOf(field, schemas)
		}
	}
	return schema
}

func propertyOf(field spec.Field, schemas huma.Registry) *huma.Schema {
	// huma reads the tags doc, default and writeOnly as they are.
	tag := fmt.Sprintf(`%s enum:%q`, field.Tag, strings.ReplaceAll(field.Tag.Get("words"), " ", ","))
	property := huma.SchemaFromField(schemas, reflect.StructField{Name: field.Key, Type: field.Shown, Tag: reflect.StructTag(tag)}, "")
	property.Description, property.ReadOnly, property.Properties = field.Doc, field.Reported, map[string]*huma.Schema{}
	for _, inner := range field.Inner { // they are shown as they were written, so they have no one type
		property.Properties[inner.Key] = &huma.Schema{Description: inner.Doc}
	}
	return property
}

// admitNulls lets a field be null if it points to a struct and is written even when it is nil.
// huma does that only for pointers to scalars.
func admitNulls(schema *huma.Schema, of reflect.Type) {
	for _, field := range reflect.VisibleFields(of) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if property := schema.Properties[name]; property != nil && property.Ref != "" && field.Type.Kind() == reflect.Pointer && !strings.Contains(options, "omit") {
			schema.Properties[name] = &huma.Schema{Description: property.Description, AnyOf: []*huma.Schema{{Ref: property.Ref}, {Type: "null"}}}
		}
	}
}

var (
	pathParameter = regexp.MustCompile(`{(\w+)}`)
	notWord       = regexp.MustCompile(`\W+`)
)

func operation(rt route, schemas huma.Registry) *huma.Operation {
	schemaOf := func(v any) *huma.Schema {
		if kind, ok := v.(*catalog.Kind); ok {
			return &huma.Schema{Ref: schemaPrefix + schemaName(kind)}
		}
		return schemas.Schema(reflect.TypeOf(v), true, "")
	}
	status := cmp.Or(rt.doc.status, http.StatusOK)
	success := &huma.Response{Description: http.StatusText(status)}
	op := &huma.Operation{
		Method: rt.method, Path: rt.path, Summary: rt.doc.summary,
		OperationID: strings.ToLower(rt.method) + strings.TrimRight(notWord.ReplaceAllString(strings.TrimPrefix(rt.path, "/v1"), "-"), "-"),
		Responses: map[string]*huma.Response{
			strconv.Itoa(status): success,
			"default":            {Description: "A problem", Content: map[string]*huma.MediaType{"application/problem+json": {Schema: schemaOf(Problem{})}}},
		},
	}
	parameter := func(in, name, kind string) {
		op.Parameters = append(op.Parameters, &huma.Param{In: in, Name: name, Required: in == "path", Schema: &huma.Schema{Type: kind}})
	}
	for _, match := range pathParameter.FindAllStringSubmatch(rt.path, -1) {
		parameter("path", match[1], huma.TypeString)
	}
	for _, name := range rt.doc.query {
		parameter("query", name, huma.TypeString)
	}
	if rt.doc.conditional {
		parameter("header", strings.ToLower(headerIfMatch), huma.TypeString)
		parameter("header", strings.ToLower(headerIfNoneMatch), huma.TypeString)
	}
	switch rt.right {
	case anyone:
	case adminOnly:
		op.Description = "For the admin only."
	case ownerOnly:
		op.Description = "No grant lets another client do this."
	default:
		op.Description = "Another client needs a grant of " + string(rt.right) + "."
		parameter("header", strings.ToLower(HeaderRunAs), huma.TypeString)
		parameter("header", strings.ToLower(HeaderReferrer), huma.TypeString)
	}
	if rt.right != anyone {
		op.Security = []map[string][]string{{"token": {}}}
	}

	if rt.doc.body != nil {
		content := map[string]*huma.MediaType{"application/json": {Schema: schemaOf(rt.doc.body)}}
		if rt.doc.yaml {
			content["application/yaml"] = content["application/json"]
		}
		if rt.doc.lines {
			content["application/x-ndjson"] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
		}
		if rt.doc.framed {
			content["application/octet-stream"] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
		}
		op.RequestBody = &huma.RequestBody{Content: content}
	}
	if rt.doc.reply != nil {
		schema := schemaOf(rt.doc.reply)
		if rt.doc.list {
			parameter("query", "limit", huma.TypeInteger)
			parameter("query", "cursor", huma.TypeString)
			schema = &huma.Schema{Type: huma.TypeObject, Required: []string{"items", "next"}, Properties: map[string]*huma.Schema{
				"items": {Type: huma.TypeArray, Items: schema},
				"next":  {Type: huma.TypeString, Nullable: true, Description: "The cursor of the next page, or null on the last"},
			}}
		}
		success.Content = map[string]*huma.MediaType{"application/json": {Schema: schema}}
	}
	if rt.doc.text != "" {
		if success.Content == nil {
			success.Content = map[string]*huma.MediaType{}
		}
		success.Content[rt.doc.text] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	}
	if rt.doc.conditional && rt.method != http.MethodPut && rt.method != http.MethodDelete {
		op.Responses["204"] = &huma.Response{Description: "Done, for a caller who may not read the definition"}
	}
	if rt.doc.also != 0 {
		op.Responses[strconv.Itoa(rt.doc.also)] = &huma.Response{Description: http.StatusText(rt.doc.also), Content: success.Content}
	}
	return op
}
