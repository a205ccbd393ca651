package runner_test

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/internal/unit"
	"terrace/runner"
)

const secondResource = "resource \"terraform_data\" \"y\" {}\n"

func formatLocalBackend(statePath string) string {
	return "terraform {\n backend \"local\" { path = \"" + statePath + "\" }\n}\n"
}

// applyWithFailingWrites returns a run that restores the state that an apply of the unit "app" could not write.
func (f *fixture) applyWithFailingWrites() testRun {
	f.t.Helper()
	planBundle := f.storeBundle(f.plan(f.newRun("app")))
	defer f.backend.FailWrites("app")()
	result, err := f.tryApply(f.newRun("app"), planBundle)
	_ = requireFailure(f.t, err)
	require.True(f.t, result.Apply.IsStateUnsaved)
	run := f.newRun("app").withOperation(runner.StateRestore)
	run.Recovery = runner.Recovery{RunID: 7, HasCopy: true, State: result.Apply.ErroredState, BackendSerial: result.Apply.BackendSerial}
	return run
}

func TestRestore_WritesUnsavedState(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit("", singleResource)
		run := f.applyWithFailingWrites()
		run.Recovery.Preview = f.plan(run).Text
		assert.Contains(t, run.Recovery.Preview, "The backend has no state.")
		assert.Contains(t, run.Recovery.Preview, "+ terraform_data.x")
		assert.Empty(t, f.backend.Writes())

		_, err := f.execute(t.Context(), runner.ApplyRun, run)
		require.NoError(t, err)
		assert.Equal(t, []string{"terraform_data.x"}, f.backend.State("app").Resources())
		assert.Contains(t, f.plan(run).Text, "already contains the state of run 7")
	})
}

func TestRestore_DecryptsState(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit(`inputs = { passphrase = "0123456789abcdef0123" }`, singleResource+`
variable "passphrase" {}
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state {
      method   = method.aes_gcm.method
      enforced = true
    }
  }
}`)
	_, err := f.execute(t.Context(), runner.ApplyRun, f.applyWithFailingWrites())
	require.NoError(t, err)
	assert.Contains(t, string(f.backend.State("app")), "encrypted_data")
	assert.True(t, f.plan(f.newRun("app")).Plan.IsEmpty)
}

func TestRestore_RejectsChangedBackend(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit("", singleResource)
	otherLineageRun := f.applyWithFailingWrites()
	f.planAndApply(f.newRun("app"))
	assert.Contains(t, f.planExpectingFailure(otherLineageRun).Summary, "the copy has lineage")

	f.commitUnit("", singleResource+secondResource)
	run := f.applyWithFailingWrites()
	run.Recovery.Preview = f.plan(run).Text
	f.planAndApply(f.newRun("app"))
	run.server.beginApply = func() error { return errors.New("the restore was started") }
	_, err := f.execute(t.Context(), runner.ApplyRun, run)
	assert.Regexp(t, "cannot be restored: .*serial", requireFailure(t, err).Summary)

	run.Recovery.BackendSerial = nil
	_, err = f.execute(t.Context(), runner.ApplyRun, run)
	assert.Regexp(t, "changed since the preview|is not newer", requireFailure(t, err).Summary)
}

func TestPlan_RejectsEphemeralState(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	stateDir := f.makeDir("states")
	f.options.WritablePaths = []string{stateDir}
	persistentModule := singleResource + formatLocalBackend(filepath.Join(stateDir, "state"))
	f.commit(map[string]string{
		"none/terragrunt.hcl": "", "none/main.tf": singleResource,
		"memory/terragrunt.hcl": "", "memory/main.tf": singleResource + "terraform {\n backend \"inmem\" {}\n}\n",
		"workspace/terragrunt.hcl": formatBeforeHook("plan", "tofu workspace new other"), "workspace/main.tf": persistentModule,
		"flag/terragrunt.hcl": "terraform {\n extra_arguments \"state\" {\n commands = [\"plan\"]\n" +
			" env_vars = { TF_CLI_ARGS_apply = \"-state-out=out.json\" }\n}\n}\n",
		"flag/main.tf": persistentModule,
		"temp/terragrunt.hcl": "remote_state {\n backend = \"local\"\n generate = { path = \"backend.tf\", if_exists = \"overwrite\" }\n" +
			" config = { path = \"${get_env(\"TMPDIR\")}/new/state\" }\n}\n",
		"temp/main.tf": singleResource,
	})
	for _, unitID := range f.units {
		run := f.newRun(unitID)
		run.RequirePersistentState = true
		assert.Contains(t, f.planExpectingFailure(run).Summary, "would be lost", unitID)
	}

	f.commit(map[string]string{"empty/main.tf": "", "persistent/main.tf": persistentModule})
	for _, unitID := range []unit.ID{"empty", "persistent"} {
		run := f.newRun(unitID)
		run.Unit.Kind, run.RequirePersistentState = unit.RootModule, true
		f.plan(run)
	}
}

func TestApply_RescuesStateWrittenInCheckout(t *testing.T) {
	t.Parallel()
	t.Run("backend behind a dangling symbolic link", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t)
		f.options.WritablePaths = []string{f.makeDir("states")}
		statePath := filepath.Join(f.makeDir("states"), "state")
		f.commit(map[string]string{
			"app/terragrunt.hcl": formatBeforeHook("apply", `ln -sf "$PWD/data.bin" `+statePath),
			"app/main.tf":        singleResource + formatLocalBackend(statePath),
		})
		assertStateRescued(f, "terraform_data.x")
	})
	t.Run("nested apply in the temporary directory", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t)
		f.commitUnit("", `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "cp nested.txt $TMPDIR/main.tf && cd $TMPDIR && tofu apply -auto-approve" }
}`, map[string]string{"app/nested.txt": secondResource})
		assertStateRescued(f, "terraform_data.y")
	})
}

func assertStateRescued(f *fixture, expectedResource string) {
	f.t.Helper()
	result, err := f.tryApply(f.newRun("app"), f.storeBundle(f.plan(f.newRun("app"))))
	assert.Contains(f.t, requireFailure(f.t, err).Summary, "wrote a state inside its checkout")
	assert.True(f.t, result.Apply.IsStateUnsaved)
	assert.Equal(f.t, []string{expectedResource}, testrepo.State(result.Apply.ErroredState).Resources())
}

func TestApply_IgnoresCopiesOfSavedStates(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit(`terraform {
  after_hook "backup" {
    commands = ["apply"]
    execute  = ["sh", "-c", "tofu state pull >backup.tfstate && grep -q lineage backup.tfstate"]
  }
}`, singleResource, map[string]string{"app/fixture.tfstate": `{"version": 4, "serial": 1, "lineage": "fixture", "resources": []}`})
	result := f.planAndApply(f.newRun("app"))
	assert.False(t, result.Apply.IsStateUnsaved)
	assert.Empty(t, result.Apply.ErroredState)
}

func TestApply_CancelledDuringStalledWrite(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		retryCount        string
		expectedResources []string
	}{
		"the aborted write produces a copy": {retryCount: "0", expectedResources: []string{"terraform_data.x"}},
		"retries outlast the grace period":  {retryCount: "100"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.options.GracePeriod = 6 * time.Second
			f.setenv("TF_HTTP_RETRY_MAX=" + test.retryCount)
			f.commitUnit("", singleResource)
			planBundle := f.storeBundle(f.plan(f.newRun("app")))
			writeStarted, release := f.backend.BlockWrites("app")
			defer release()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go func() {
				select {
				case <-writeStarted:
					cancel()
				case <-ctx.Done():
				}
			}()
			result, err := f.execute(ctx, runner.ApplyRun, f.newRun("app").withBundle(planBundle))
			require.ErrorIs(t, err, context.Canceled)
			assert.True(t, result.Apply.IsStateUnsaved)
			assert.Equal(t, test.expectedResources, testrepo.State(result.Apply.ErroredState).Resources())
		})
	}
}

func TestApply_KilledToolLeavesStateUnsaved(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.commitUnit("", `resource "terraform_data" "x" {
  provisioner "local-exec" { command = "kill -9 $PPID" }
}`)
	result, err := f.tryApply(f.newRun("app"), f.storeBundle(f.plan(f.newRun("app"))))
	_ = requireFailure(t, err)
	assert.True(t, result.Apply.IsStateUnsaved)
}
