package runner_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/unit"
	"terrace/runner"
)

// populateValue sets value and all that it contains to non-zero values. It fails for anything that JSON cannot encode,
// so a new field is covered without a change to the test.
func populateValue(t *testing.T, value reflect.Value) {
	t.Helper()
	require.True(t, value.CanSet(), "an unexported field has the type %s", value.Type())
	if value.Type() == reflect.TypeFor[json.RawMessage]() {
		value.SetBytes([]byte(`{"key":1}`))
		return
	}
	switch value.Kind() {
	case reflect.String:
		value.SetString(value.Type().String())
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int64:
		value.SetInt(1)
	case reflect.Uint8:
		value.SetUint(1)
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		populateValue(t, value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		populateValue(t, value.Index(0))
	case reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		populateValue(t, key)
		populateValue(t, element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case reflect.Struct:
		for _, field := range value.Fields() {
			populateValue(t, field)
		}
	default:
		require.Failf(t, "not serializable", "a field has the type %s", value.Type())
	}
}

func TestRunSpec_SurvivesJSONRoundTrip(t *testing.T) {
	t.Parallel()
	var expected runner.RunSpec
	populateValue(t, reflect.ValueOf(&expected).Elem())
	assert.Equal(t, expected, roundTripJSON(t, expected))
}

func TestRun_UnitIDDiffersFromDirectory(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit(formatDependency("up", "../up")+"inputs = { seen = dependency.up.outputs.id }\n", echoInputModule,
		map[string]string{"up/terragrunt.hcl": includeRoot, "up/main.tf": ""})
	run := f.newRun("staging")
	run.Unit.ExplicitDir = unit.Dir("app")
	run.AfterHooks = []runner.Hook{{Name: "identify", Command: `echo "$TERRACE_UNIT in ${PWD##*/}"`}}

	planResult := f.plan(run)
	assert.Equal(t, "app in app", planResult.Hooks[0].Output, "TERRACE_UNIT is the directory")
	assert.JSONEq(t, `"mocked"`, string(f.apply(run, planResult).Apply.Outputs["seen"].Value))
}
