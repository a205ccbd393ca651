//go:build long

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/testenv"
)

func TestRollout_PropagatesPlaceholderThroughTenUnits(t *testing.T) {
	t.Parallel()
	units := []inlineUnit{{name: "link0", module: "resource \"terraform_data\" \"this\" {}\noutput \"out\" { value = terraform_data.this.id }"}}
	order := []string{getUnitPath("link0")}
	for i := 1; i < 10; i++ {
		units = append(units, newPassthroughUnit(fmt.Sprint("link", i), units[i-1].name, "out"))
		order = append(order, getUnitPath(units[i].name))
	}
	e := testenv.New(t, testenv.Options{})
	pr := e.OpenPullRequest(renderUnits(units...))
	assert.Contains(t, pr.WaitForPlanSuccess(), "a placeholder for `link0.out`")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, order, e.ListWrittenUnits(0))
	assert.Equal(t, e.GetOutput(order[0], "out"), e.GetOutput(order[9], "out"))
	e.AssertStateNeverContained("pending")
}

func TestRollout_LargeRandomGraphsMatchReview(t *testing.T) {
	t.Parallel()
	for _, seed := range []uint64{1, 2, 4} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			runRandomRollouts(t, seed, 6, 2)
		})
	}
}
