package fakegithub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"terrace/internal/testutil/fakeforge"
	"terrace/internal/testutil/testtools"
)

// spec is the part of GitHub's OpenAPI description that the routes need.
type spec struct {
	doc *openapi3.T
}

// rawDocument is an OpenAPI document with unparsed operations and components.
type rawDocument struct {
	Version    string                                `json:"openapi"`
	Paths      map[string]map[string]json.RawMessage `json:"paths"`
	Components map[string]map[string]json.RawMessage `json:"components"`
}

// loadSpec parses only the routes' operations and the components that they reference, a small part of the 13 MB file.
var loadSpec = sync.OnceValues(func() (*spec, error) {
	raw, err := os.ReadFile(testtools.JoinToolsDir("npm", "node_modules", "@octokit", "openapi", "generated", "api.github.com.json"))
	if err != nil {
		return nil, err
	}
	var fullDoc rawDocument
	if err := json.Unmarshal(raw, &fullDoc); err != nil {
		return nil, err
	}
	subsetDoc := rawDocument{Version: fullDoc.Version, Paths: map[string]map[string]json.RawMessage{}, Components: map[string]map[string]json.RawMessage{}}
	refPattern := regexp.MustCompile(`"#/components/(\w+)/([^"/]+)`)
	var copyDefinition func(target map[string]map[string]json.RawMessage, group, name string, value json.RawMessage)
	copyDefinition = func(target map[string]map[string]json.RawMessage, group, name string, value json.RawMessage) {
		if target[group][name] != nil {
			return
		}
		if target[group] == nil {
			target[group] = map[string]json.RawMessage{}
		}
		target[group][name] = value
		for _, match := range refPattern.FindAllStringSubmatch(string(value), -1) {
			if match[1] == "examples" {
				copyDefinition(subsetDoc.Components, match[1], match[2], json.RawMessage(`{"value": null}`))
			} else {
				copyDefinition(subsetDoc.Components, match[1], match[2], fullDoc.Components[match[1]][match[2]])
			}
		}
	}
	for _, r := range listRoutes() {
		method := strings.ToLower(r.method)
		if fullDoc.Paths[r.path][method] == nil {
			return nil, fmt.Errorf("the OpenAPI description has no %s %s", r.method, r.path)
		}
		copyDefinition(subsetDoc.Paths, r.path, method, fullDoc.Paths[r.path][method])
	}
	doc, err := openapi3.NewLoader().LoadFromData(fakeforge.MustMarshalJSON(subsetDoc))
	return &spec{doc: doc}, err
})

func (s *spec) findOperation(r route) *openapi3.Operation {
	return s.doc.Paths.Value(r.path).GetOperation(r.method)
}

// validateRequest is stricter than GitHub, which ignores unknown parameters and fields.
func (s *spec) validateRequest(r route, c fakeforge.Request) error {
	operation := s.findOperation(r)
	values := map[string]string{}
	for _, parameter := range operation.Parameters {
		// A request by repository ID has no owner or repo path parameter.
		values[parameter.Value.Name] = cmp.Or(c.PathValue(parameter.Value.Name), "by-id")
	}
	for name := range c.URL.Query() {
		if operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("unknown parameter %q", name)
		}
	}
	var body any
	if json.Unmarshal(c.RawBody, &body) == nil {
		if operation.RequestBody == nil {
			return errors.New("the operation accepts no request body")
		}
		if _, err := fillRequired(operation.RequestBody.Value.Content.Get("application/json").Schema.Value, body); err != nil {
			return err
		}
	}
	return openapi3filter.ValidateRequest(c.Context(), &openapi3filter.RequestValidationInput{
		Request: c.Request, PathParams: values,
		Route:   &routers.Route{Spec: s.doc, Path: r.path, PathItem: s.doc.Paths.Value(r.path), Method: r.method, Operation: operation},
		Options: &openapi3filter.Options{SkipSettingDefaults: true},
	})
}

// completeResponse adds missing required fields to a successful response, and validates it. Error responses are not
// validated, because the description omits many of them.
func (s *spec) completeResponse(r route, resp fakeforge.Response) (fakeforge.Response, error) {
	if resp.Status >= http.StatusMultipleChoices {
		return resp, nil
	}
	response := s.findOperation(r).Responses.Status(resp.Status)
	if response == nil {
		return resp, fmt.Errorf("undocumented response status %d", resp.Status)
	}
	var body any
	if err := json.Unmarshal(fakeforge.MustMarshalJSON(resp.Body), &body); err != nil {
		return resp, err
	}
	schema := response.Value.Content.Get("application/json").Schema.Value
	body, err := fillRequired(schema, body)
	if err != nil {
		return resp, err
	}
	return fakeforge.Response{Status: resp.Status, Body: body}, schema.VisitJSON(body)
}

// fillRequired adds missing required fields to a decoded JSON value, and rejects fields that schema does not define.
func fillRequired(schema *openapi3.Schema, value any) (any, error) {
	if choices := slices.Concat(schema.OneOf, schema.AnyOf); len(choices) > 0 && len(schema.Properties) == 0 {
		return fillAnyOf(schema, choices, value)
	}
	switch value := value.(type) {
	case []any:
		result := make([]any, len(value))
		for i, item := range value {
			var err error
			if result[i], err = fillRequired(cmp.Or(schema.Items, &openapi3.SchemaRef{Value: &openapi3.Schema{}}).Value, item); err != nil {
				return nil, err
			}
		}
		return result, nil
	case map[string]any:
		return fillObject(schema, maps.Clone(value))
	default:
		return value, nil
	}
}

func fillAnyOf(schema *openapi3.Schema, choices openapi3.SchemaRefs, value any) (any, error) {
	var errs []error
	for _, choice := range choices {
		result, err := fillRequired(choice.Value, value)
		if err == nil {
			if err = schema.VisitJSON(result); err == nil {
				return result, nil
			}
		}
		errs = append(errs, err)
	}
	return nil, errors.Join(errs...)
}

func fillObject(schema *openapi3.Schema, object map[string]any) (any, error) {
	properties, requiredFields := openapi3.Schemas{}, []string{}
	for _, subschema := range append(openapi3.SchemaRefs{{Value: schema}}, schema.AllOf...) {
		maps.Copy(properties, subschema.Value.Properties)
		requiredFields = append(requiredFields, subschema.Value.Required...)
	}
	for _, name := range requiredFields {
		if _, isSet := object[name]; !isSet {
			object[name] = buildZeroValue(properties[name].Value)
		}
	}
	allowsUnknownFields := len(properties) == 0 || schema.AdditionalProperties.Schema != nil
	for name, field := range object {
		var err error
		if properties[name] != nil {
			object[name], err = fillRequired(properties[name].Value, field)
		} else if !allowsUnknownFields {
			err = errors.New("unknown field")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return object, nil
}

// buildZeroValue returns the minimal value that schema accepts, except for an object's own required fields.
func buildZeroValue(schema *openapi3.Schema) any {
	switch choices := slices.Concat(schema.OneOf, schema.AnyOf); {
	case schema.Nullable:
		return nil
	case len(choices) > 0:
		return buildZeroValue(choices[0].Value)
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case schema.Format == "date-time":
		return "2026-01-01T00:00:00Z"
	case schema.Type.Is("string"):
		return strings.Repeat("x", int(schema.MinLength))
	case schema.Type.Is("boolean"):
		return false
	case schema.Type.Is("integer"), schema.Type.Is("number"):
		return 0.0
	case schema.Type.Is("array"):
		return []any{}
	default:
		return map[string]any{}
	}
}
