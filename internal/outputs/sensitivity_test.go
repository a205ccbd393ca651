package outputs_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/outputs"
	"terrace/internal/unit"
)

func newDependencies(upstream unit.ID, input string) []unit.Dependency {
	return []unit.Dependency{{Name: string(upstream), ID: upstream, Uses: map[string]unit.OutputUse{"out": {Inputs: []string{input}}}}}
}

func TestListUnknownSensitivity_OnlyIfSecretMayBeExposed(t *testing.T) {
	t.Parallel()
	localModule := &unit.Module{NonSensitiveVariables: []string{"in"}}
	specs := map[unit.ID]unit.Spec{
		"remote": {}, "local": {Module: localModule},
		"exposing":   {Module: localModule, Dependencies: newDependencies("remote", "in")},
		"protecting": {Module: localModule, Dependencies: newDependencies("remote", "marked")},
		"planned":    {Module: localModule, Dependencies: newDependencies("remote", "in")},
		"plain":      {Module: localModule, Dependencies: newDependencies("local", "in")},
	}
	hasRecord := func(unitID unit.ID) bool { return unitID == "planned" }
	for upstream, expected := range map[unit.ID][]unit.ID{"remote": nil, "exposing": {"remote"}, "protecting": nil, "planned": nil, "plain": nil} {
		spec := unit.Spec{Dependencies: newDependencies(upstream, "in")}
		assert.Equal(t, expected, outputs.ListUnknownSensitivity(spec, spec, specs, hasRecord), upstream)
	}
	for upstream, expected := range map[unit.ID][]unit.ID{"remote": {"remote"}, "planned": {"remote"}, "plain": nil} {
		assert.Equal(t, expected, outputs.ListUnknownSensitivity(unit.Spec{}, unit.Spec{Dependencies: newDependencies(upstream, "in")}, specs, hasRecord), "dropped %s", upstream)
	}
}
