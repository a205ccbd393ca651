//go:build long

package execution_test

import "testing"

func TestPlan_PreviewNeedsOneApprovalWithTerraform(t *testing.T) {
	t.Parallel()
	testPreviews(t, "terraform")
}
