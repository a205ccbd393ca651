package outputs_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/outputs"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
)

var hashKey = tfplan.HashKey("a key for tests")

// newSpec returns a unit that passes each of outputNames to the input of the same name.
func newSpec(upstream unit.ID, outputNames ...string) unit.Spec {
	uses := map[string]unit.OutputUse{}
	for _, output := range outputNames {
		uses[output] = unit.OutputUse{Inputs: []string{output}}
	}
	return unit.Spec{Dependencies: []unit.Dependency{{ID: upstream, Uses: uses}}}
}

func parseMocks(text string) map[string]json.RawMessage {
	var values map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &values); err != nil {
		panic(err)
	}
	return values
}

func parseOutputs(text string) tfplan.Outputs {
	result := tfplan.Outputs{}
	for name, value := range parseMocks(text) {
		result[name] = tfplan.Output{Value: value, Sensitive: name == "password"}
	}
	return result
}

func parsePlan(t *testing.T, fields string) *tfplan.Plan {
	t.Helper()
	plan, err := tfplan.Parse([]byte(`{"format_version":"1.2",` + fields + `}`))
	require.NoError(t, err)
	return plan
}

func encodeJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

func evaluateUpstream(spec unit.Spec, upstream outputs.Upstream) outputs.Record {
	return outputs.Evaluate(spec, []outputs.ResolvedOutputs{outputs.Resolve(spec, upstream, hashKey)}, nil, nil)
}

func TestResolve_PlaceholdersKeepOldShape(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ before, oldType, mock, expected string }{
		{`null`, `null`, `null`, `"terrace-pending-up-o"`},
		{`5432`, `"number"`, `null`, `1`},
		{`5432`, `"number"`, `3306`, `3306`},
		{`["a","b"]`, `["set","string"]`, `null`, `["terrace-pending-up-o","terrace-pending-up-o-2"]`},
		{`[]`, `["list",["object",{"on":"bool","l":["list","number"]}]]`, `null`, `[{"on":false,"l":[1]}]`},
		{`{"eu":"a"}`, `["map","string"]`, `null`, `{"eu":"terrace-pending-up-o"}`},
	} {
		plan := parsePlan(t, fmt.Sprintf(`"output_changes":{"o":{"actions":["update"],"before":%s,"after_unknown":true}},
			"prior_state":{"values":{"outputs":{"o":{"value":%[1]s,"type":%s}}}}`, c.before, c.oldType))
		spec := newSpec("env/up", "o")
		spec.Dependencies[0].Mocks = parseMocks(`{"o":` + c.mock + `}`)
		resolution := outputs.Resolve(spec, outputs.Upstream{ID: "env/up", Plan: plan}, hashKey)
		assert.JSONEq(t, c.expected, string(resolution.Outputs["o"].Value))
		assert.False(t, outputs.MatchesActual(resolution.Record, resolution.Outputs, hashKey), "even if the actual value equals the placeholder")
	}
}

func TestEvaluate_UnusedPlaceholderIsNotPending(t *testing.T) {
	t.Parallel()
	plan := parsePlan(t, `"output_changes":{"id":{"actions":["create"],"after_unknown":true},"cidr":{"actions":["no-op"],"before":1,"after":1},
		"null":{"actions":["no-op"]},"gone":{"actions":["delete"],"before":1}}`)
	spec := newSpec("up", "cidr")
	resolutions := []outputs.ResolvedOutputs{outputs.Resolve(spec, outputs.Upstream{ID: "up", Plan: plan}, hashKey)}
	record := outputs.Evaluate(spec, resolutions, nil, nil)
	assert.Len(t, resolutions[0].Outputs, 2)
	assert.Empty(t, record.Pending)
	assert.Equal(t, []string{"gone", "id"}, record.Upstreams["up"].PlannedChanges)
	assert.Empty(t, outputs.BuildSubstitutions(resolutions, resolutions))
	assert.Equal(t, []outputs.Blocker{{Upstream: "up", Keys: []string{"gone", "null"}}},
		evaluateUpstream(newSpec("up", "gone", "null"), outputs.Upstream{ID: "up", Plan: plan}).Blockers)
}

func TestMatchesActual_ComparesAllOutputs(t *testing.T) {
	t.Parallel()
	resolveOutputs := func(text string) outputs.ResolvedOutputs {
		return outputs.Resolve(unit.Spec{}, outputs.Upstream{ID: "up", ActualOutputs: parseOutputs(text)}, hashKey)
	}
	upstreamRecord := resolveOutputs(`{"a":{"x":1,"y":2}}`).Record
	assert.True(t, outputs.MatchesActual(upstreamRecord, parseOutputs(`{"a":{ "y":2, "x":1 },"b":null}`), hashKey))
	for _, other := range []string{`{}`, `{"a":{"x":1}}`, `{"a":{"x":1,"y":2},"unused":1}`} {
		assert.False(t, outputs.MatchesActual(upstreamRecord, parseOutputs(other), hashKey), other)
	}
	record := outputs.Evaluate(unit.Spec{}, []outputs.ResolvedOutputs{resolveOutputs(`{"a":1}`), resolveOutputs(`{"a":2}`)}, nil, nil)
	assert.False(t, outputs.MatchesActual(record.Upstreams["up"], parseOutputs(`{"a":2}`), hashKey), "the outputs changed during the run")
	assert.Equal(t, "{}", encodeJSON(t, outputs.Resolve(unit.Spec{}, outputs.Upstream{}, hashKey).Outputs))
}

func TestEvaluate_Mocks(t *testing.T) {
	t.Parallel()
	var (
		id               = map[string]unit.OutputUse{"id": {}}
		mockID           = parseMocks(`{"id":"mock","unread":1}`)
		nestedMocks      = parseMocks(`{"id":{"a":{"b":1}}}`)
		newBlockedRecord = func(neverApplied bool, keys ...string) outputs.Record {
			return outputs.Record{Blockers: []outputs.Blocker{{Upstream: "up", Keys: keys, NeverApplied: neverApplied}}}
		}
		newAllowedRecord = func(reason outputs.MockReason) outputs.Record {
			return outputs.Record{Mocks: []outputs.AllowedMock{{Upstream: "up", Keys: []string{"id"}, Reason: reason}}}
		}
	)
	for name, c := range map[string]struct {
		dependency unit.Dependency
		actualJSON string
		expected   outputs.Record
	}{
		"real outputs":               {unit.Dependency{Uses: id, Mocks: mockID, MockMerge: unit.ShallowMerge}, `{"id":1}`, outputs.Record{}},
		"never applied":              {unit.Dependency{Uses: id, Mocks: mockID}, `{}`, newBlockedRecord(true, "id")},
		"never applied, no mocks":    {unit.Dependency{}, `{}`, newBlockedRecord(true)},
		"never applied, for apply":   {unit.Dependency{Uses: id, Mocks: mockID, MocksAllowedForApply: true}, `{}`, newBlockedRecord(true, "id")},
		"nothing is read":            {unit.Dependency{Mocks: mockID}, `{}`, outputs.Record{}},
		"ordering only":              {unit.Dependency{OrderingOnly: true}, `{}`, outputs.Record{}},
		"shallow":                    {unit.Dependency{Uses: id, Mocks: mockID, MockMerge: unit.ShallowMerge}, `{"x":1}`, newBlockedRecord(false, "id")},
		"all is read":                {unit.Dependency{UsesAll: true, Mocks: mockID}, `{"id":1}`, newBlockedRecord(false, "unread")},
		"missing":                    {unit.Dependency{Uses: id, MocksAllowedForApply: true}, `{"x":1}`, newBlockedRecord(false, "id")},
		"present but null":           {unit.Dependency{Uses: id, Mocks: mockID, MockMerge: unit.ShallowMerge}, `{"id":null}`, outputs.Record{}},
		"shallow leaves maps":        {unit.Dependency{Uses: id, Mocks: nestedMocks, MockMerge: unit.ShallowMerge}, `{"id":{"a":{}}}`, outputs.Record{}},
		"deep fills a map":           {unit.Dependency{Uses: id, Mocks: nestedMocks, MockMerge: unit.DeepMerge}, `{"id":{"a":{}}}`, newBlockedRecord(false, "id")},
		"deep has nothing to fill":   {unit.Dependency{Uses: id, Mocks: nestedMocks, MockMerge: unit.DeepMerge}, `{"id":{"a":{"b":2}}}`, outputs.Record{}},
		"deep, unresolved":           {unit.Dependency{Uses: id, MocksUnresolved: true, MockMerge: unit.DeepMerge}, `{"id":{}}`, newBlockedRecord(false, "id")},
		"unresolved, all is read":    {unit.Dependency{UsesAll: true, MocksUnresolved: true, MockMerge: unit.ShallowMerge}, `{"x":1}`, newBlockedRecord(false)},
		"unresolved, but not merged": {unit.Dependency{UsesAll: true, MocksUnresolved: true}, `{"x":1}`, outputs.Record{}},
		"meant for apply":            {unit.Dependency{Uses: id, Mocks: mockID, MocksAllowedForApply: true}, `{"x":1}`, newAllowedRecord(outputs.AllowedForApply)},
		"skip_outputs":               {unit.Dependency{Uses: id, Mocks: mockID, SkipOutputs: true}, `{}`, newAllowedRecord(outputs.SkipOutputs)},
		"disabled":                   {unit.Dependency{Uses: id, Mocks: mockID, Disabled: true}, `{}`, newAllowedRecord(outputs.Disabled)},
	} {
		c.dependency.ID = "up"
		record := evaluateUpstream(unit.Spec{Dependencies: []unit.Dependency{c.dependency}}, outputs.Upstream{ID: "up", ActualOutputs: parseOutputs(c.actualJSON)})
		record.Upstreams = nil
		assert.JSONEq(t, encodeJSON(t, c.expected), encodeJSON(t, record), name)
	}

	spec, plan := newSpec("up", "id"), parsePlan(t, `"errored":false`)
	resolutions := []outputs.ResolvedOutputs{
		outputs.Resolve(spec, outputs.Upstream{ID: "up", ActualOutputs: parseOutputs(`{"x":1}`)}, hashKey),
		outputs.Resolve(spec, outputs.Upstream{ID: "transitive"}, hashKey),
	}
	record := outputs.Evaluate(spec, resolutions, nil, plan)
	assert.Empty(t, record.Blockers, "the unit plans without the output, and does not declare the other upstream")
	assert.Len(t, record.Upstreams, 2)
	assert.NotEmpty(t, outputs.Evaluate(spec, nil, nil, plan).Blockers, "its outputs came from elsewhere")
}

func TestEvaluate_PropagatesSensitivity(t *testing.T) {
	t.Parallel()
	withModule := func(spec unit.Spec, nonSensitiveVariables ...string) unit.Spec {
		spec.Module = &unit.Module{NonSensitiveVariables: nonSensitiveVariables}
		return spec
	}
	newSpecWithDependency := func(dependency unit.Dependency) unit.Spec {
		dependency.ID = "db"
		return withModule(unit.Spec{Dependencies: []unit.Dependency{dependency}})
	}
	var (
		db     = outputs.Upstream{ID: "db", ActualOutputs: parseOutputs(`{"password":"hunter2","host":"h"}`)}
		middle = outputs.Upstream{ID: "middle", ActualOutputs: parseOutputs(`{"url":"u"}`)}
		specs  = map[unit.ID]unit.Spec{
			"vault":  {Module: &unit.Module{SensitiveOutputs: []string{"token"}}},
			"middle": withModule(newSpec("far", "x"), "x"),
			"far":    withModule(newSpec("vault", "token"), "token"),
			"tight":  withModule(newSpec("vault", "token")),
			"sops":   {SecretInputs: []string{"s"}},
			"loop":   newSpec("loop", "url"),
		}
		newPlannedUpstream = func(fields string) outputs.Upstream {
			return outputs.Upstream{ID: "db", Plan: parsePlan(t, `"output_changes":{"password":{"before":"hunter2","before_sensitive":true,`+fields+`}}`)}
		}
	)
	for name, c := range map[string]struct {
		spec              unit.Spec
		upstream          outputs.Upstream
		redacted          bool
		unmarkedVariables []string
	}{
		"not read":                       {newSpec("db", "host"), db, false, nil},
		"marked":                         {withModule(newSpec("db", "password")), db, false, nil},
		"not marked":                     {withModule(newSpec("db", "password"), "password"), db, true, []string{"password"}},
		"module not known":               {newSpec("db", "password"), db, true, []string{"password"}},
		"in a generate block":            {newSpecWithDependency(unit.Dependency{Uses: map[string]unit.OutputUse{"password": {OutsideInputs: true}}}), db, true, nil},
		"all is read":                    {newSpecWithDependency(unit.Dependency{UsesAll: true}), db, true, nil},
		"outputs are skipped":            {newSpecWithDependency(unit.Dependency{UsesAll: true, SkipOutputs: true}), db, false, nil},
		"was sensitive":                  {newSpec("db", "password"), newPlannedUpstream(`"actions":["update"],"after":"none"`), true, []string{"password"}},
		"deleted":                        {newSpecWithDependency(unit.Dependency{}), newPlannedUpstream(`"actions":["delete"]`), true, nil},
		"sops":                           {withModule(specs["sops"], "s"), db, true, []string{"s"}},
		"sops, marked":                   {withModule(specs["sops"]), db, false, nil},
		"propagated transitively":        {newSpec("middle", "url"), middle, true, []string{"url"}},
		"propagated from sops":           {newSpec("sops", "url"), outputs.Upstream{ID: "sops"}, true, []string{"url"}},
		"marked by an intermediate unit": {newSpec("tight", "url"), outputs.Upstream{ID: "tight"}, false, nil},
		"propagated by a plan":           {newSpec("x", "url"), outputs.Upstream{ID: "x", Record: &outputs.Record{SecretOutputs: true}}, true, []string{"url"}},
		"a plan record takes precedence": {newSpec("sops", "url"), outputs.Upstream{ID: "sops", Record: &outputs.Record{}}, false, nil},
		"a cycle without a secret":       {newSpec("loop", "url"), outputs.Upstream{ID: "loop"}, false, nil},
	} {
		resolutions := []outputs.ResolvedOutputs{outputs.Resolve(c.spec, c.upstream, hashKey)}
		record := outputs.Evaluate(c.spec, resolutions, specs, nil)
		assert.Equal(t, c.redacted, record.Redacted, name)
		assert.Equal(t, c.redacted, record.SecretOutputs, name)
		assert.Equal(t, c.redacted, outputs.MustRedactLog(c.spec, resolutions, specs), name)
		assert.Equal(t, c.unmarkedVariables, record.UnmarkedVariables, name)
		assert.NotContains(t, encodeJSON(t, record), "hunter2", name)
	}
}

func TestEvaluate_OmitsKeysOfPendingSecret(t *testing.T) {
	t.Parallel()
	plan := parsePlan(t, `"output_changes":{
		"whole":{"actions":["update"],"before":{"alice":"x"},"after_unknown":true,"after_sensitive":true},
		"part":{"actions":["create"],"after":{},"after_unknown":{"alice":true},"after_sensitive":true}}`)
	record := evaluateUpstream(newSpec("db", "whole", "part"), outputs.Upstream{ID: "db", Plan: plan})
	assert.Equal(t, []string{"db.part", "db.whole"}, record.Pending)
	assert.NotContains(t, encodeJSON(t, record), "alice")
}

func TestBuildSubstitutions_InheritedPlaceholders(t *testing.T) {
	t.Parallel()
	record := &outputs.Record{Pending: []string{"net.id"}, Placeholders: []tfplan.Placeholder{
		{Name: "net.id", Value: json.RawMessage(`"mock-a"`)}, {Name: "net.id", Value: json.RawMessage(`["mock-b"]`)},
	}}
	for _, c := range []struct {
		provisional, actualJSON string
		expected                map[string]string
	}{
		{`["k","mock-a"]`, `["a","k"]`, map[string]string{`"mock-a"`: `"a"`}},
		{`"{\"l\":[\"mock-b\"]}"`, `"{\"l\":[1,2]}"`, map[string]string{`["mock-b"]`: `[1,2]`}},
		{`"x:mock-a/mock-b:y"`, `"x:1/2/3:y"`, map[string]string{`"mock-a/mock-b"`: `"1/2/3"`}},
		{`"x:mock-a/mock-b"`, `"x:1"`, map[string]string{}},
		{`"x:mock-a"`, `"y:a"`, map[string]string{}},
	} {
		spec, plan := newSpec("db", "o"), parsePlan(t, `"output_changes":{"o":{"actions":["create"],"after":`+c.provisional+`}}`)
		reviewed := outputs.Resolve(spec, outputs.Upstream{ID: "db", Plan: plan, Record: record}, hashKey)
		actual := outputs.Resolve(spec, outputs.Upstream{ID: "db", ActualOutputs: parseOutputs(`{"o":` + c.actualJSON + `}`)}, hashKey)
		actualValues := map[string]string{}
		for _, substitution := range outputs.BuildSubstitutions([]outputs.ResolvedOutputs{reviewed}, []outputs.ResolvedOutputs{actual}) {
			if substitution.Actual != nil {
				actualValues[string(substitution.Placeholder.Value)] = string(substitution.Actual)
			}
		}
		assert.Equal(t, c.expected, actualValues, c.provisional)
	}
}
