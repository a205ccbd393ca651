package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terrace/internal/tfplan"
	"terrace/internal/tfplan/tfvalue"
	"terrace/internal/unit"
)

// mockProbeBlocks is formatted with an index, the directory of an upstream and the result of formatProbeMocks. The first
// block receives the declared mock values. The second receives a marker if the upstream declares a strategy that merges
// mocks with state, for all outputs or for one.
const mockProbeBlocks = `dependency "values%[1]d" {
  config_path                             = %[2]s
  skip_outputs                            = true
  mock_outputs_allowed_terraform_commands = ["plan"]
}
dependency "strategy%[1]d" {
  config_path                             = %[2]s
  mock_outputs                            = %[3]s
  mock_outputs_allowed_terraform_commands = ["plan"]
}
`

const mockProbeResult = `{
  values = try(dependency.values%[1]d.outputs, {})
  merges = anytrue([for output in dependency.strategy%[1]d.outputs : can(output.terrace_mock_probe)])
},`

// probeMocks returns the mocks that upstreams declare in `outputs` blocks, for each upstream whose response had
// ProbeMocks set. It returns nil if there is no such upstream.
func (r *run) probeMocks(ctx context.Context) (map[unit.ID]unit.DeclaredMocks, error) {
	upstreamDirs := slices.DeleteFunc(slices.Sorted(maps.Keys(r.lastSession.upstreams)), func(dir unit.Dir) bool {
		return !r.lastSession.upstreams[dir].response.ProbeMocks
	})
	if len(upstreamDirs) == 0 {
		return nil, nil
	}
	declaredMocks := map[unit.ID]unit.DeclaredMocks{}
	if r.tools.Terragrunt.IsLegacy {
		return declaredMocks, nil
	}
	var blocks, expressions strings.Builder
	for i, dir := range upstreamDirs {
		mocks := formatProbeMocks(r.lastSession.upstreams[dir].response.Outputs)
		fmt.Fprintf(&blocks, mockProbeBlocks, i, quoteHCL(r.resolveDir(dir)), mocks)
		fmt.Fprintf(&expressions, mockProbeResult, i)
	}
	resultsJSON, err := r.reevaluateConfig(ctx, blocks.String(), "["+expressions.String()+"]")
	if err != nil {
		return nil, err
	}
	var results []struct {
		Values          map[string]json.RawMessage `json:"values"`
		MergesWithState bool                       `json:"merges"`
	}
	if json.Unmarshal([]byte(resultsJSON), &results) != nil || len(results) != len(upstreamDirs) {
		return nil, &Failure{Summary: fmt.Sprintf("Terrace cannot read the `outputs` blocks of the upstreams %v, and a mock is never applied. "+
			"Make sure that each upstream has all the outputs that it declares.", upstreamDirs)}
	}
	for i, result := range results {
		// The probe does not show the strategy of each output, so the most permissive one is assumed.
		if result.MergesWithState || len(result.Values) > 0 {
			declaredMocks[upstreamDirs[i].DefaultID()] = unit.DeclaredMocks{Values: result.Values, Merge: unit.DeepMerge}
		}
	}
	return declaredMocks, nil
}

// formatProbeMocks returns a mock_outputs expression with a marker in a new output, and in each object among outputs.
func formatProbeMocks(outputs tfplan.Outputs) string {
	const marker = "{ terrace_mock_probe = true }"
	mocks := []string{"terrace_mock_probe = " + marker}
	for name, output := range outputs {
		if output.ParseValue().Kind == tfvalue.Object {
			mocks = append(mocks, quoteHCL(name)+" = "+marker)
		}
	}
	return "{ " + strings.Join(mocks, ", ") + " }"
}
