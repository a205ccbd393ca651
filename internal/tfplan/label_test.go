package tfplan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/tfplan"
)

func TestLabelPlaceholders_CompleteOnlyIfAllSynthetic(t *testing.T) {
	t.Parallel()
	newPlaceholders := func(value string) []tfplan.Placeholder {
		return []tfplan.Placeholder{{Name: "up.id", Value: []byte(value)}}
	}

	text, isComplete := tfplan.LabelPlaceholders(`+ arn = "arn:mock-b/x"`, newPlaceholders(`["mock-a","mock-b"]`))
	assert.True(t, isComplete)
	assert.Equal(t, `+ arn = "arn:(pending up.id[1])/x"`, text)

	for _, value := range []string{`5432`, `"10.0.0.0/8"`, `["mock-a",true]`} {
		_, isComplete = tfplan.LabelPlaceholders("", newPlaceholders(value))
		assert.False(t, isComplete, value)
	}
}
