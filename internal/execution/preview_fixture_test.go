package execution_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terrace/internal/execution"
	"terrace/internal/executor/local"
	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/outputs/outputstest"
	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/planner"
	"terrace/runner"
	"terrace/runner/bundle"
)

// upstreamModule has outputs of several types that are known only after apply.
const upstreamModule = `
resource "terraform_data" "this" { count = 3 }
locals { id = terraform_data.this[0].id }
output "id" { value = local.id }
output "arn" { value = "arn:aws:s3:::${local.id}" }
output "cidr" { value = "10.${length(local.id)}.0.0/16" }
output "port" { value = 5400 + length(local.id) }
output "ids" { value = terraform_data.this[*].id }
output "parts" { value = split("-", local.id) }
output "state_path" { value = "${substr(local.id, 0, 0)}$STATE_PATH" }
output "algorithm" { value = "${substr(local.id, 0, 0)}ED25519" }
output "names" { value = { for part in split("-", local.id) : length(part) => part... } }
output "info" { value = { name = "known", id = local.id } }
`

// previewFixture plans the dependents of one new unit, "up", with real tools.
type previewFixture struct {
	tool        string
	repo        git.Repo
	backend     *testrepo.Backend
	analysis    *pullrequest.Analysis
	coordinator *execution.Coordinator
	// results maps a rollout.RunID to its execution.PlanResult.
	results   sync.Map
	lastRunID atomic.Int64
	// upstreamCode is upstreamModule with its variables expanded.
	upstreamCode string
	upstreamPlan execution.PlanResult
}

func (f *previewFixture) formatBackend(name string) string {
	return fmt.Sprintf("terraform {\n backend \"http\" { address = %q }\n}\n", f.backend.URL+"/"+name)
}

// newPreviewFixture commits the unit "up" and files, and plans "up".
func newPreviewFixture(t *testing.T, tool string, files map[string]string) *previewFixture {
	t.Helper()
	f := &previewFixture{tool: tool, backend: testrepo.NewBackend()}
	t.Cleanup(f.backend.Close)
	f.upstreamCode = os.Expand(upstreamModule, func(name string) string {
		if name == "STATE_PATH" {
			return f.backend.URL + "/up"
		}
		return "${" + name + "}"
	})
	files = maps.Clone(files)
	files["up/terragrunt.hcl"], files["up/main.tf"] = "", f.upstreamCode
	for _, name := range slices.Collect(maps.Keys(files)) {
		if dir, base := filepath.Split(name); base == "terragrunt.hcl" {
			files[dir+"backend.tf"] = f.formatBackend(filepath.Clean(dir))
		}
	}
	f.repo = git.Repo{Dir: t.TempDir(), Env: []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}}
	f.runGit(t, "init", "--initial-branch=main")
	base := f.commit(t, nil)
	head := f.commit(t, files)
	affected, err := planner.New(planner.Options{}).FindAffected(t.Context(), f.repo, planner.Query{Base: base, Head: head})
	require.NoError(t, err)
	f.analysis = &pullrequest.Analysis{Commit: head, Units: affected.Units, UnitIDs: affected.UnitIDs}

	binary, err := testtools.BuildPackage(t.Context(), "./runner/testdata/intercept", false)
	require.NoError(t, err)
	config, err := testtools.WriteCLIConfig(t.TempDir())
	require.NoError(t, err)
	unitRunner, err := runner.New(t.Context(), runner.Options{
		DataDir: t.TempDir(), SelfPath: binary, GracePeriod: time.Minute, Tool: tool,
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "TF_CLI_CONFIG_FILE=" + config},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unitRunner.Close()) })
	f.coordinator, err = execution.NewCoordinator(local.Executor{Runner: unitRunner}, tfplan.HashKey("key"), f.loadArtifact)
	require.NoError(t, err)
	f.upstreamPlan = f.plan(t, rollout.RunRequest{Unit: "up"}, nil)
	require.Nil(t, f.upstreamPlan.Output.Failure)
	return f
}

func (f *previewFixture) runGit(t *testing.T, args ...string) string {
	t.Helper()
	output, err := f.repo.Run(t.Context(), args...)
	require.NoError(t, err)
	return output
}

func (f *previewFixture) commit(t *testing.T, files map[string]string) gitid.Commit {
	t.Helper()
	require.NoError(t, testrepo.WriteFiles(f.repo.Dir, files))
	f.runGit(t, "add", "--all")
	f.runGit(t, "-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--allow-empty", "--message=Edit")
	return gitid.Commit(f.runGit(t, "rev-parse", "HEAD"))
}

func (f *previewFixture) loadArtifact(_ context.Context, id rollout.RunID) ([]byte, error) {
	value, _ := f.results.Load(id)
	result, _ := value.(execution.PlanResult)
	return result.Artifact, nil
}

func (f *previewFixture) plan(t *testing.T, request rollout.RunRequest, records rollout.Records) execution.PlanResult {
	t.Helper()
	request.Kind = rollout.PlanRun
	task := execution.Task{
		State: &pullrequest.State{Analysis: f.analysis, Records: records}, Request: request,
		Server: execution.StandaloneServer{Source: f.repo}, BaseSpec: runner.RunSpec{Repository: "test", Commit: f.analysis.Commit},
	}
	affected, _ := task.FindAffectedUnit()
	result, err := f.coordinator.Plan(t.Context(), task, affected, func(bundle.Bundle) error {
		require.Empty(t, request.UpstreamPlans, "the bundle of a preview was saved")
		return nil
	})
	require.NoError(t, err)
	result.Plan.ID = rollout.RunID(f.lastRunID.Add(1))
	f.results.Store(result.Plan.ID, result)
	return result
}

// preview plans id with the planned outputs of "up".
func (f *previewFixture) preview(t *testing.T, id unit.ID) execution.PlanResult {
	t.Helper()
	request := rollout.RunRequest{Unit: id, UpstreamPlans: map[unit.ID]rollout.RunID{"up": f.upstreamPlan.Plan.ID}}
	return f.plan(t, request, rollout.Records{"up": {Plan: &f.upstreamPlan.Plan}})
}

// replan plans id with the actual outputs of "up", and compares that plan with reviewed.
func (f *previewFixture) replan(t *testing.T, id unit.ID, reviewed execution.PlanResult) execution.PlanResult {
	t.Helper()
	records := rollout.Records{id: {Changeset: rollout.Changeset{LatestPlanID: reviewed.Plan.ID}}}
	return f.plan(t, rollout.RunRequest{Unit: id, IsReplan: true}, records)
}

func (f *previewFixture) applyUpstream(t *testing.T) {
	t.Helper()
	root := outputstest.New(t, f.tool, f.upstreamCode+f.formatBackend("up"))
	root.RunTool("init")
	root.Apply(nil)
}

// plannedResource is an element of a plan's resource_changes.
type plannedResource struct {
	Address string `json:"address"`
	Change  struct {
		Actions      []string        `json:"actions"`
		After        json.RawMessage `json:"after"`
		AfterUnknown json.RawMessage `json:"after_unknown"`
	} `json:"change"`
}

func parseResources(t *testing.T, showJSON []byte) []plannedResource {
	t.Helper()
	var plan struct {
		Changes []plannedResource `json:"resource_changes"`
	}
	require.NoError(t, json.Unmarshal(showJSON, &plan))
	return plan.Changes
}
