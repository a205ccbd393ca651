//go:build long

package e2e

import (
	"fmt"
	"testing"
)

func TestSecrets_RandomFlowsWithMoreSeeds(t *testing.T) {
	t.Parallel()
	for seed := uint64(2); seed <= 4; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			runRandomSecretFlows(t, seed)
		})
	}
}
