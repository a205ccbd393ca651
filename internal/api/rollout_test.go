package api_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/api"
	"terrace/internal/view"
)

// A field that the conversion omits would stay zero although its source is set.
func TestNewRollout_ConvertsEveryField(t *testing.T) {
	t.Parallel()
	var source view.Rollout
	fillValue(reflect.ValueOf(&source).Elem())

	actual := api.NewRollout(source)
	require.Len(t, actual.Units, 1)
	for _, converted := range []any{actual, actual.LockWait, actual.Units[0]} {
		for field, value := range reflect.ValueOf(converted).Fields() {
			assert.False(t, value.IsZero(), "%T.%s", converted, field.Name)
		}
	}
}

// fillValue sets value, and each of its fields, to a non-zero value.
func fillValue(value reflect.Value) {
	switch value.Kind() {
	case reflect.Struct:
		for _, field := range value.Fields() {
			if field.CanSet() {
				fillValue(field)
			}
		}
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fillValue(value.Index(0))
	case reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	case reflect.String:
		value.SetString("text")
	case reflect.Bool:
		value.SetBool(true)
	default:
		value.SetInt(1)
	}
}
