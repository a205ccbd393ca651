package tfplan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/tfplan"
)

func TestCompare_Actions(t *testing.T) {
	t.Parallel()
	const oldJSON, updatedJSON, createdJSON = `{"id":"1","v":"a"}`, `{"id":"1","v":"b"}`, `{"id":"?","v":"b"}`
	var (
		replace       = buildEntry("t.a", "delete create", oldJSON, createdJSON)
		createFirst   = buildEntry("t.a", "create delete", oldJSON, createdJSON)
		destroy       = buildEntry("t.a", "delete", oldJSON, "null")
		otherResource = buildEntry("t.b", "create", "null", createdJSON)
		buildImport   = func(id, action, after string) string {
			return buildEntry("t.a", action, oldJSON, after, `"importing":{"id":"`+id+`"}`)
		}
		buildMove = func(from string) string {
			return addField(`"previous_address":"`+from+`"`, buildEntry("t.a", "no-op", oldJSON, oldJSON))
		}
	)
	for name, c := range map[string]struct{ reviewed, actual, expectedPaths string }{
		"fewer resources":             {replace + "," + otherResource, otherResource, ""},
		"an update that is a no-op":   {buildUpdate(oldJSON, updatedJSON), buildEntry("t.a", "no-op", oldJSON, oldJSON), ""},
		"the rest of a replacement":   {replace, buildCreate(createdJSON), ""},
		"an update for a replacement": {replace, buildUpdate(oldJSON, updatedJSON), ""},
		"the deposed object":          {createFirst, addField(`"deposed":"00"`, destroy), ""},
		"an import that is done":      {buildImport("1", "update", updatedJSON), buildUpdate(oldJSON, updatedJSON), ""},
		"a destroy after drift":       {destroy, buildEntry("t.a", "delete", updatedJSON, "null"), ""},
		"a data source":               {"", `{"address":"data.t.a","mode":"data","change":{"actions":["read"]}}`, ""},

		"another resource":            {replace, replace + "," + otherResource, "t.b"},
		"a replacement for an update": {buildUpdate(oldJSON, updatedJSON), replace, "t.a"},
		"a replacement for a create":  {buildCreate(createdJSON), replace, "t.a"},
		"a create for an update":      {buildUpdate(oldJSON, updatedJSON), buildCreate(createdJSON), "t.a"},
		"a destroy for a replacement": {replace, destroy, "t.a"},
		"a destroy for a forget":      {buildEntry("t.a", "forget", oldJSON, "null"), destroy, "t.a"},
		"the other order":             {createFirst, replace, "t.a"},
		"another object":              {destroy, buildEntry("t.a", "delete", `{"id":"2","v":"a"}`, "null"), "t.a"},
		"another deposed object":      {createFirst, addField(`"deposed":"00"`, buildEntry("t.a", "delete", `{"id":"2"}`, "null")), "t.a"},
		"another import":              {buildImport("1", "no-op", oldJSON), buildImport("2", "no-op", oldJSON), "t.a"},
		"an import not shown":         {buildUpdate(oldJSON, updatedJSON), buildImport("1", "update", updatedJSON), "t.a"},
		"an update after an import":   {buildImport("1", "no-op", oldJSON), buildImport("1", "update", updatedJSON), "t.a"},
		"another move":                {buildMove("t.x"), buildMove("t.y"), "t.a"},
		"another provider":            {replace, addField(`"provider_name":"other"`, replace), "t.a"},

		"anything for unknown":     {buildCreate(`{"v":"?"}`), buildCreate(`{"v":{"a":[1]}}`), ""},
		"drift that is left alone": {buildUpdate(`{"v":1,"m":{"w":1,"x":1}}`, `{"v":2,"m":{"w":1,"x":2}}`), buildUpdate(`{"v":1,"m":{"w":5,"x":1}}`, `{"v":2,"m":{"w":5,"x":2}}`), ""},
		"half an update is left":   {buildUpdate(`{"v":1,"w":1}`, `{"v":2,"w":2}`), buildUpdate(`{"v":2,"w":1}`, `{"v":2,"w":2}`), ""},
		"drift that is undone":     {buildUpdate(`{"v":1,"w":1}`, `{"v":2,"w":1}`), buildUpdate(`{"v":1,"w":5}`, `{"v":2,"w":1}`), "t.a w"},
		"drift in a list, undone":  {buildUpdate(`{"l":[1]}`, `{"l":[2]}`), buildUpdate(`{"l":[1,7]}`, `{"l":[2]}`), "t.a l[1]"},
		"another old value":        {buildUpdate(`{"v":1}`, `{"v":2}`), buildUpdate(`{"v":9}`, `{"v":2}`), "t.a v"},
		"half an update is lost":   {buildUpdate(`{"v":1,"w":1}`, `{"v":2,"w":2}`), buildUpdate(`{"v":1,"w":1}`, `{"v":2,"w":1}`), "t.a w"},
		"unknown for known":        {buildCreate(`{"v":1}`), buildCreate(`{"v":"?"}`), "t.a v"},
		"a further key":            {buildCreate(`{"m":{"a":1}}`), buildCreate(`{"m":{"a":1,"b":1}}`), "t.a m.b"},
		"a reordered list":         {buildCreate(`{"l":["b","a"]}`), buildCreate(`{"l":["a","b"]}`), "t.a l[0], t.a l[1]"},
		"a number beyond float64":  {buildCreate(`{"v":9007199254740992}`), buildCreate(`{"v":9007199254740993}`), "t.a v"},
	} {
		comparison := tfplan.Compare(parsePlan(t, c.reviewed), parsePlan(t, c.actual), tfplan.CompareOptions{})
		assert.Equal(t, c.expectedPaths, formatDifferencePaths(comparison), name)
	}
}

func TestCompare_Substitutions(t *testing.T) {
	t.Parallel()
	options := tfplan.CompareOptions{Substitutions: buildSubstitutions(
		`"mock-id"`, `"a-real"`, `"mock-id-2"`, `"say \"hi\""`, `["mock-a","mock-b"]`, `["s1","s2","s3"]`, `"mock-lost"`, ``,
		`"mock-twin"`, `"one"`, `"mock-twin"`, `"two"`,
		`true`, `false`, `1`, `7`, `""`, `"x"`, `"0.0.0.0/0"`, `"10.0.0.0/8"`, `[]`, `["x"]`,
	)}
	for name, c := range map[string]struct {
		reviewed, actual string
		isMatch          bool
	}{
		"whole":                         {`"mock-id"`, `"a-real"`, true},
		"within text":                   {`"x:mock-id/mock-id-2"`, `"x:a-real/say \"hi\""`, true},
		"within JSON":                   {`"{\"a\":\"mock-id-2\",\"l\":[\"mock-a\",\"mock-b\"]}"`, `"{\"a\":\"say \\\"hi\\\"\",\"l\":[\"s1\",\"s2\",\"s3\"]}"`, true},
		"a list of other length":        {`["mock-a","mock-b"]`, `["s1","s2","s3"]`, true},
		"one item":                      {`"mock-b"`, `"s2"`, true},
		"a re-sorted set":               {`["k","mock-id","?"]`, `["a-real","b","k"]`, true},
		"a set of blocks":               {`[{"n":"k"},{"n":"mock-id"},{"n":"?"}]`, `[{"n":"z"},{"n":"a-real"},{"n":"k"}]`, true},
		"a map key":                     {`{"mock-id":1}`, `{"a-real":1}`, true},
		"either of two identical mocks": {`"mock-twin/mock-twin"`, `"two/one"`, true},

		"another value":              {`"mock-id"`, `"other"`, false},
		"another item":               {`"mock-b"`, `"s1"`, false},
		"the placeholder itself":     {`"mock-id"`, `"mock-id"`, false},
		"the placeholder as a key":   {`{"mock-id":1}`, `{"mock-id":1}`, false},
		"no actual value":            {`"mock-lost"`, `"mock-lost"`, false},
		"other text around it":       {`"x:mock-id"`, `"y:a-real"`, false},
		"more text after it":         {`"x:mock-id"`, `"x:a-real,b"`, false},
		"within a word":              {`"mock-idea"`, `"a-realea"`, false},
		"derived":                    {`"MOCK-ID"`, `"A-REAL"`, false},
		"more in the JSON":           {`"{\"a\":\"mock-id\"}"`, `"{\"a\":\"a-real\",\"b\":1}"`, false},
		"arguments at other indexes": {`["--to","mock-id","--from","x"]`, `["--to","--from","a-real","x"]`, false},
		"blocks at other indexes":    {`[{"a":1,"n":"mock-id"},{"a":2,"n":"?"}]`, `[{"a":2,"n":"z"},{"a":1,"n":"a-real"}]`, false},
		"a further item":             {`["k","mock-id"]`, `["a-real","b","k"]`, false},
		"a key that may be either":   {`{"mock-twin":1}`, `{"one":1}`, false},
		"a common bool":              {`true`, `false`, false},
		"a common number":            {`1`, `7`, false},
		"an empty string":            {`""`, `"x"`, false},
		"an empty list":              {`[]`, `["x"]`, false},
		"a common range":             {`"0.0.0.0/0"`, `"10.0.0.0/8"`, false},
	} {
		comparison := tfplan.Compare(parsePlan(t, buildCreate(`{"v":`+c.reviewed+`}`)), parsePlan(t, buildCreate(`{"v":`+c.actual+`}`)), options)
		assert.Equal(t, c.isMatch, len(comparison.Differences) == 0, name)
	}

	t.Run("no substitution in an unchanged value", func(t *testing.T) {
		t.Parallel()
		reviewed := parsePlan(t, buildUpdate(`{"m":{"v":"mock-id","w":1}}`, `{"m":{"v":"mock-id","w":2}}`))
		actual := parsePlan(t, buildUpdate(`{"m":{"v":"mock-id","w":1}}`, `{"m":{"v":"a-real","w":2}}`))
		assert.Equal(t, []tfplan.Difference{{
			Address: "t.a", Attribute: "m.v", Kind: tfplan.UnreviewedChange, Values: []tfplan.ValuePair{{
				Reviewed: tfplan.Value{Kind: tfplan.Known, Text: `"mock-id"`}, Actual: tfplan.Value{Kind: tfplan.Known, Text: `"a-real"`},
			}},
		}}, tfplan.Compare(reviewed, actual, options).Differences)
	})

	t.Run("substitution only in keys of new resources", func(t *testing.T) {
		t.Parallel()
		buildKeyedEntry := func(action, key string) string { return buildEntry(`t.a["`+key+`"]`, action, "null", "null") }
		compare := func(reviewed, actual string) string {
			return formatDifferencePaths(tfplan.Compare(parsePlan(t, reviewed), parsePlan(t, actual), options))
		}
		assert.Empty(t, compare(buildKeyedEntry("create", "mock-id"), buildKeyedEntry("create", "a-real")))
		assert.NotEmpty(t, compare(buildKeyedEntry("create", "mock-id"), buildKeyedEntry("create", "mock-id")))
		assert.NotEmpty(t, compare(buildKeyedEntry("delete", "mock-id"), buildKeyedEntry("delete", "a-real")))
		assert.NotEmpty(t, compare(buildKeyedEntry("create", "mock-twin"), buildKeyedEntry("create", "one")))
		assert.NotEmpty(t, compare(buildKeyedEntry("create", "mock-id")+","+buildKeyedEntry("create", "a-real"), buildKeyedEntry("create", "a-real")))
	})
}

func TestCompare_Outputs(t *testing.T) {
	t.Parallel()
	buildOutputPlan := func(fields string) *tfplan.Plan { return parsePlan(t, "", `"output_changes":{"o":{`+fields+`}}`) }
	var (
		noOpPlan      = buildOutputPlan(`"actions":["no-op"],"before":1,"after":1`)
		updateTo2     = buildOutputPlan(`"actions":["update"],"before":1,"after":2`)
		updateTo3     = buildOutputPlan(`"actions":["update"],"before":1,"after":3`)
		sensitivePlan = buildOutputPlan(`"actions":["update"],"before":1,"after":2,"after_sensitive":true`)
		unknownPlan   = buildOutputPlan(`"actions":["update"],"before":1,"after_unknown":true`)
		deletePlan    = buildOutputPlan(`"actions":["delete"],"before":1`)
	)
	for i, pair := range [][2]*tfplan.Plan{{updateTo2, updateTo2}, {updateTo2, noOpPlan}, {unknownPlan, updateTo3}, {deletePlan, deletePlan}, {updateTo2, nil}, {nil, nil}} {
		assert.Empty(t, tfplan.Compare(pair[0], pair[1], tfplan.CompareOptions{}).Differences, i)
	}
	for i, pair := range [][2]*tfplan.Plan{{noOpPlan, updateTo2}, {updateTo2, updateTo3}, {updateTo2, unknownPlan}, {updateTo2, deletePlan}, {sensitivePlan, updateTo2}, {nil, updateTo2}} {
		assert.Equal(t, "output.o", formatDifferencePaths(tfplan.Compare(pair[0], pair[1], tfplan.CompareOptions{})), i)
		assert.NotEqual(t, pair[0].ComputeDigest(hashKey, nil), pair[1].ComputeDigest(hashKey, nil), i)
	}
}

func TestCompare_ActionInvocations(t *testing.T) {
	t.Parallel()
	buildInvocationPlan := func(command string) *tfplan.Plan {
		return parsePlan(t, "", `"action_invocations":[{"address":"action.t.a","config_values":{"run":"`+command+`"}}]`)
	}
	assert.True(t, buildInvocationPlan("a").HasChanges())
	assert.Equal(t, tfplan.Counts{Invoke: 1}, buildInvocationPlan("a").Summarize(tfplan.SummaryOptions{}).Counts)
	assert.Empty(t, formatDifferencePaths(tfplan.Compare(buildInvocationPlan("a"), buildInvocationPlan("a"), tfplan.CompareOptions{})))
	assert.Equal(t, "action.t.a run", formatDifferencePaths(tfplan.Compare(buildInvocationPlan("a"), buildInvocationPlan("b"), tfplan.CompareOptions{})))
}

func TestVolatilePattern_IgnoresMatchingAttributes(t *testing.T) {
	t.Parallel()
	var ignorePatterns []tfplan.VolatilePattern
	for _, pattern := range []string{" t.*.hash ", "t.a.env.vars.BUILT_*", "other.*.size"} {
		var volatile tfplan.VolatilePattern
		require.NoError(t, volatile.UnmarshalText([]byte(pattern)))
		ignorePatterns = append(ignorePatterns, volatile)
	}
	assert.Equal(t, "t.*.hash", ignorePatterns[0].String())

	buildPlan := func(timestamp, size string) *tfplan.Plan {
		return parsePlan(t, buildCreate(`{"hash":`+timestamp+`,"env":[{"vars":{"BUILT_AT":`+timestamp+`}}],"size":`+size+`}`))
	}
	options := tfplan.CompareOptions{Ignore: ignorePatterns}
	assert.Empty(t, tfplan.Compare(buildPlan("1", "1"), buildPlan("2", "1"), options))
	assert.Equal(t, []string{"t.a.env.vars.BUILT_*", "t.a.hash"}, buildPlan("1", "1").ListIgnoredAttributes(options))
	assert.Equal(t, "t.a size", formatDifferencePaths(tfplan.Compare(buildPlan("1", "1"), buildPlan("2", "2"), options)))
	assert.Equal(t, buildPlan("1", "1").ComputeDigest(hashKey, ignorePatterns), buildPlan("2", "1").ComputeDigest(hashKey, ignorePatterns))
	assert.NotEqual(t, buildPlan("1", "1").ComputeDigest(hashKey, ignorePatterns), buildPlan("1", "2").ComputeDigest(hashKey, ignorePatterns))

	for _, pattern := range []string{"", "t.hash", "t..hash", "*.*.*", "module.m.t.a.hash", "t.a[0].hash", "t.a.x t.b.y"} {
		_, err := tfplan.ParseVolatilePattern(pattern)
		assert.ErrorIs(t, err, tfplan.ErrInvalidVolatilePattern, pattern)
	}
}
