package module_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/zclconf/go-cty/cty"

	"terrace/planner/internal/module"
)

func TestHashStorageSettings_CoversOnlyStoredProperties(t *testing.T) {
	t.Parallel()
	backend := &module.Backend{Type: "s3", Config: map[string]cty.Value{"encrypt": cty.False, "region": cty.StringVal("eu-west-1")}}
	hashWith := func(name string, value cty.Value) string {
		return backend.HashStorageSettings(map[string]cty.Value{name: value})
	}
	assert.Empty(t, hashWith("use_lockfile", cty.True))
	assert.NotEmpty(t, hashWith("encrypt", cty.True))
	assert.NotEqual(t, hashWith("kms_key_id", cty.StringVal("old")), hashWith("kms_key_id", cty.StringVal("new")))
}
