package repoconfig_test

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/config/repoconfig"
	"terrace/internal/rules"
	"terrace/internal/unit"
)

func TestParse_ResolvesUnitSettings(t *testing.T) {
	t.Parallel()
	file, err := repoconfig.Parse([]byte(`
ignore: [./examples/, "**/scratch"]
units:
  - path: live/*/*
    reads: [config/*.json, ./scripts/**]
    depends_on: [../vpc]
    workspace: first
  - path: /live/*/app/
    name: Apps
    workspace: prod
    var_files: [./prod.tfvars, /common.tfvars]
`))
	require.NoError(t, err)
	assert.Equal(t, repoconfig.Settings{
		Reads:     []string{"config/*.json", `live/\[eu\]/app/scripts/**`},
		DependsOn: []unit.Dir{"live/[eu]/vpc"},
		Workspace: "prod",
		VarFiles:  []string{"live/[eu]/app/prod.tfvars", "common.tfvars"},
	}, file.GetSettings("live/[eu]/app"))
	assert.Empty(t, file.GetSettings("live/eu/vpc").DependsOn, "no unit depends on itself")
	assert.Zero(t, file.GetSettings("live/eu/app/nested"))

	assert.Equal(t, unit.Glob("live/*/app"), file.Units[1].Path)
	assert.Equal(t, "Apps", file.Units[1].Name)
	for dir, expected := range map[unit.Dir]bool{"examples": true, "examples/a/b": true, "a/scratch/b": true, "examples2": false, ".": false} {
		assert.Equal(t, expected, file.Ignores(dir), dir)
	}
}

func TestParse_ErrorsIncludeLine(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"ignore: []\nemergency_team: us":                     `2: unknown field "emergency_team"`,
		"units:\n- path: a\n  read: [x]":                     `3: unknown field "read"`,
		"owners:\n- units: [a]\n  users: [x]\n  aprovals: 2": `4: unknown field "aprovals"`,
		"approvals: -1":                                               "1: approvals: expected an integer, 0 or more",
		"approvals: 0.5":                                              "1: approvals: expected an integer",
		"max_applies: 0":                                              "1: max_applies: expected an integer, 1 or more",
		"plan_only: maybe":                                            "1: expected true or false",
		"ignore:\n- a\n- 'b['":                                        `3: ignore[1]: "b[" is not a valid glob`,
		"ignore: ['!a']":                                              "1: ignore[0]: \"!a\": a glob cannot be negated",
		`ignore: [live\prod]`:                                         `1: ignore[0]: "live\\prod": separate directories with /`,
		"ignore: ['{a,b}{a,b}{a,b}{a,b}{a,b}']":                       "1: ignore[0]: a glob may have at most",
		"units:\n- name: a":                                           "2: units[0].path: expected a name or a glob",
		"units:\n- path: a/**\n  reads: [../../x]":                    "3: units[0].reads[0]: the path leaves the repository",
		"units:\n- {path: a, name: x}\n- {path: b, name: X}":          `3: units[1].name: "X" is used twice`,
		"owners:\n- units: [a]":                                       "2: owners[0]: set either users and teams",
		"owners:\n- users: [x]":                                       "2: owners[0].units: list at least one",
		"owners:\n- {units: [a], users: [x], approvals: 2}":           "2: owners[0]: the rule requires 2 approvals but lists only 1",
		"policies:\n- path: ../p":                                     "2: policies[0].path: the path leaves",
		"policies:\n- {path: p, onserver: true}":                      `2: unknown field "onserver"`,
		"policies:\n- {path: p, '-': true}":                           `2: unknown field "-"`,
		"policies:\n- path: ''":                                       "2: policies[0].path: a value is required",
		"hooks:\n- name: a\n  when: later\n  command: x":              "3: hooks[0].when: expected before_plan",
		"stages:\n- {name: a, units: [a]}\n- {name: a, units: ['b']}": `3: stages[1].name: "a" is used twice`,
	} {
		_, err := repoconfig.Parse([]byte(text))
		var parseErr *repoconfig.Error
		if assert.ErrorAs(t, err, &parseErr, text) {
			assert.Contains(t, parseErr.String(), "terrace.yaml:"+expected)
		}
	}
}

type schema struct {
	Type                 string            `json:"type"`
	Required             []string          `json:"required"`
	Properties           map[string]schema `json:"properties"`
	AdditionalProperties *bool             `json:"additionalProperties"`
	Items                *schema           `json:"items"`
	Enum                 []rules.HookPhase `json:"enum"`
}

func TestSchema_MatchesFileType(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("../../../docs/terrace.schema.json")
	require.NoError(t, err)
	var publishedSchema schema
	require.NoError(t, json.Unmarshal(data, &publishedSchema))
	assert.Equal(t, buildSchema(reflect.TypeFor[repoconfig.File]()), publishedSchema)
}

func buildSchema(t reflect.Type) schema {
	switch {
	case t == reflect.TypeFor[rules.HookPhase]():
		return schema{Enum: []rules.HookPhase{rules.BeforePlan, rules.AfterPlan, rules.BeforeApply, rules.AfterApply}}
	case t.Kind() == reflect.Pointer:
		return buildSchema(t.Elem())
	case t.Kind() == reflect.Slice:
		return schema{Type: "array", Items: new(buildSchema(t.Elem()))}
	case t.Kind() != reflect.Struct:
		return schema{Type: map[string]string{"string": "string", "int": "integer", "bool": "boolean"}[t.Kind().String()]}
	}
	object := schema{Type: "object", Properties: map[string]schema{}, AdditionalProperties: new(false)}
	for field := range t.Fields() {
		if !field.IsExported() || field.Tag.Get("yaml") == "-" {
			continue
		}
		name, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		fieldSchema := buildSchema(field.Type)
		switch option {
		case "inline":
			maps.Copy(object.Properties, fieldSchema.Properties)
			object.Required = slices.Concat(object.Required, fieldSchema.Required)
		case "omitempty":
			object.Properties[name] = fieldSchema
		default:
			object.Properties[name], object.Required = fieldSchema, append(object.Required, name)
		}
	}
	return object
}
