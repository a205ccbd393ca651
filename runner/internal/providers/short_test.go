//go:build !long

package providers_test

import (
	"testing"

	"terrace/internal/testutil/testtools"
)

func listTestTools(t *testing.T) map[string]string {
	t.Helper()
	return map[string]string{"tofu": testtools.FindProgram(t, "tofu"), "terraform": testtools.FindProgram(t, "terraform")}
}
