package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const encryptionMethods = `
key_provider "pbkdf2" "old" {
  passphrase = "the first passphrase"
  iterations = 200000
}
key_provider "pbkdf2" "new" {
  passphrase = "the second passphrase"
  iterations = 200000
}
method "aes_gcm" "old" { keys = key_provider.pbkdf2.old }
method "aes_gcm" "new" { keys = key_provider.pbkdf2.new }
method "unencrypted" "none" {}
`

func formatEncryptionTarget(target, method, fallback string) string {
	return fmt.Sprintf("%s {\n method = method.%s\n fallback { method = method.%s }\n}\n", target, method, fallback)
}

// assertRewritesOnce asserts that the unit "app" has a plan that rewrites its state, and then an empty one.
func (f *fixture) assertRewritesOnce() {
	f.t.Helper()
	run := f.newRun("app")
	planResult := f.plan(run)
	require.True(f.t, planResult.Plan.RewritesState)
	assert.False(f.t, planResult.Plan.IsEmpty)
	run.RewriteState = true
	f.apply(run, planResult)
	assert.True(f.t, f.plan(f.newRun("app")).Plan.IsEmpty)
}

func TestRewriteState_EncryptionChanges(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit("", singleResource)
		f.planAndApply(f.newRun("app"))
		if strings.HasSuffix(f.tools.engine, "terraform") { // Terraform has no state encryption.
			assert.True(t, f.plan(f.newRun("app")).Plan.IsEmpty)
			return
		}

		settings := encryptionMethods + formatEncryptionTarget("state", "aes_gcm.old", "unencrypted.none") +
			"plan { method = method.aes_gcm.old }\n"
		f.commit(map[string]string{"app/encryption.tf": "terraform {\nencryption {" + settings + "}\n}\n"})
		f.assertRewritesOnce()
		assert.NotContains(t, string(f.backend.State("app")), "hello")

		// The variable overrides the module's settings.
		rotation := formatEncryptionTarget("state", "aes_gcm.new", "aes_gcm.old")
		f.commitUnit(fmt.Sprintf("terraform {\n extra_arguments \"keys\" {\n commands = [\"init\", \"plan\", \"apply\"]\n"+
			" env_vars = { TF_ENCRYPTION = %q }\n}\n}\n", rotation), singleResource)
		f.assertRewritesOnce()
		assert.Contains(t, string(f.backend.State("app")), "pbkdf2.new")
	})
}

func TestRewriteState_BackendSettingsChange(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit("", singleResource)
	run := f.newRun("app")
	run.RewriteState = true
	firstPlan := f.plan(run)
	assert.False(t, firstPlan.Plan.RewritesState, "a plan with changes writes the state anyway")
	f.apply(f.newRun("app"), firstPlan)
	writeCount := len(f.backend.Writes())

	secondPlan := f.plan(run)
	require.True(t, secondPlan.Plan.RewritesState)
	f.apply(run, secondPlan)
	assert.Greater(t, len(f.backend.Writes()), writeCount)
	assert.Equal(t, []string{"terraform_data.x"}, f.backend.State("app").Resources())
	assert.Contains(t, string(f.backend.State("app")), secondPlan.Lineage)
}
