package execution

import (
	"testing"

	"terrace/internal/testutil/formattest"
)

func TestPlanArtifact_RoundTrip(t *testing.T) {
	t.Parallel()
	formattest.AssertRoundTrip[planArtifact](t, "artifacts.evidence")
}
