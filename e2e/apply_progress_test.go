//go:build long

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestApplyStatus_ShowsProgressWithinOneUnit(t *testing.T) {
	t.Parallel()
	env := testenv.New(t, testenv.Options{Files: renderUnits(inlineUnit{name: "slow", module: `
		resource "terraform_data" "replaced" { triggers_replace = 1 }
		resource "terraform_data" "updated" { input = 1 }
		resource "terraform_data" "destroyed" {}
	`})})
	env.ApplyDirectly(nil, getUnitPath("slow"))
	pr := env.OpenPullRequest(renderUnits(inlineUnit{name: "slow", module: `
		resource "terraform_data" "replaced" { triggers_replace = 2 }
		resource "terraform_data" "updated" { input = 2 }
		resource "terraform_data" "added" {}
		output "id" { value = terraform_data.added.id }
	`}))
	assert.Contains(t, pr.WaitForPlanSuccess(), "<details><summary>Changes to Outputs</summary>")
	pr.Approve()
	_, release := env.Backend.BlockWrites(getUnitPath("slow"))
	defer release()
	pr.PostComment(forgetest.Author, "terrace apply")

	const progress = "0 of 1 unit done, and 4 of 4 resources in "
	env.WaitUntil("the apply status counts the resources", func() (bool, string) {
		_, status := pr.GetStatuses()
		return strings.HasSuffix(status.Description, progress+getUnitPath("slow")), status.Description
	})
	assert.Contains(t, pr.GetComment(), progress)
	release()
	pr.WaitForApplyStatus(vcs.Success)
}
