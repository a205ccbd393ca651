package runner_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/runner"
)

// dryRunAndExecute runs the operation as a dry run, which must change nothing, and then for real. It returns the dry
// run's output.
func (f *fixture) dryRunAndExecute(kind runner.OperationKind, args ...string) string {
	f.t.Helper()
	startCount, writeCount, wasLocked := 0, len(f.backend.Writes()), f.backend.IsLocked("app")
	run := f.newRun("app").withOperation(kind, args...)
	run.server.beginApply = func() error {
		startCount++
		return nil
	}
	dryRunOutput := f.plan(run).Text
	require.Zero(f.t, startCount)
	require.Len(f.t, f.backend.Writes(), writeCount)
	require.Equal(f.t, wasLocked, f.backend.IsLocked("app"))

	result, err := f.execute(f.t.Context(), runner.ApplyRun, run)
	require.NoError(f.t, err)
	require.NotEmpty(f.t, result.Text)
	require.Equal(f.t, 1, startCount)
	return dryRunOutput
}

func TestOperation_DryRunDescribesChange(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit(`inputs = { names = ["a b"] }`, `
variable "names" { type = set(string) }
resource "terraform_data" "x" { for_each = var.names }
resource "terraform_data" "unrelated" {}`)
		result, err := f.execute(t.Context(), runner.LineageRun, f.newRun("app"))
		require.NoError(t, err)
		assert.Empty(t, result.Lineage)

		const address = `terraform_data.x["a b"]`
		dryRunOutput := f.dryRunAndExecute(runner.Import, address, "id-${1}")
		assert.Contains(t, dryRunOutput, "1 to import")
		assert.NotContains(t, dryRunOutput, "unrelated")
		assert.Contains(t, string(f.backend.State("app")), "id-${1}")

		result, err = f.execute(t.Context(), runner.LineageRun, f.newRun("app"))
		require.NoError(t, err)
		assert.Regexp(t, `"lineage": ?"`+result.Lineage+`"`, string(f.backend.State("app")))

		assert.Contains(t, f.dryRunAndExecute(runner.StateMove, address, "terraform_data.y"), "Would move")
		assert.Equal(t, []string{"terraform_data.y"}, f.backend.State("app").Resources())
		assert.Equal(t, "Would remove terraform_data.y", f.dryRunAndExecute(runner.StateRemove, "terraform_data.y"))
		assert.Empty(t, f.backend.State("app").Resources())
	})
}

func TestOperation_ForceUnlockDescribesLock(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.commitUnit("", singleResource)
		dryRunUnlock := func(id string) error {
			_, err := f.tryPlan(f.newRun("app").withOperation(runner.ForceUnlock, id))
			return err
		}
		assert.Equal(t, "The state is not locked, so the lock lock-1 cannot be removed.", requireFailure(t, dryRunUnlock("lock-1")).Summary)

		request, err := http.NewRequest("LOCK", f.backend.URL+"/app", strings.NewReader(`{"ID":"lock-1","Who":"someone@laptop"}`))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		response.Body.Close()

		assert.Equal(t, "The state lock has a different ID than lock-2.", requireFailure(t, dryRunUnlock("lock-2")).Summary)
		assert.Contains(t, f.dryRunAndExecute(runner.ForceUnlock, "lock-1"), "lock-1")
		assert.False(t, f.backend.IsLocked("app"))
	})
}

func TestOperation_OnlyBootstrapCreatesBucket(t *testing.T) {
	t.Parallel()
	forEachToolset(t, func(f *fixture) {
		t := f.t
		f.setenv("TG_BACKEND_BOOTSTRAP=true", "TERRAGRUNT_FAIL_ON_STATE_BUCKET_CREATION=false")
		script := `echo "may create: $TG_BACKEND_BOOTSTRAP"`
		if f.isLegacyTerragrunt() {
			script = `test "$TERRAGRUNT_FAIL_ON_STATE_BUCKET_CREATION" = true && echo may create: false || echo may create: true`
		}
		f.commitUnit(formatBeforeHook("init", script), singleResource)
		f.plan(f.newRun("app"))
		assert.Contains(t, f.log.String(), "may create: false")
		assert.NotContains(t, f.log.String(), "may create: true")
		f.dryRunAndExecute(runner.Bootstrap)
		assert.Contains(t, f.log.String(), "may create: true")
	})
}

func TestOperation_RejectsInvalidArguments(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, op := range []runner.Operation{
		{Kind: runner.StateRemove, Args: []string{"-state=other", "a.b"}},
		{Kind: runner.StateRemove},
		{Kind: runner.Import, Args: []string{"a.b"}},
		{Kind: "destroy"},
	} {
		_, err := f.execute(t.Context(), runner.ApplyRun, f.newRun("app").withOperation(op.Kind, op.Args...))
		assert.Contains(t, requireFailure(t, err).Summary, string(op.Kind))
	}
}
