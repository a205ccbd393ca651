package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/tfplan"
	"terrace/vcs"
)

func TestRollout_RandomGraphMatchesReview(t *testing.T) {
	t.Parallel()
	runRandomRollouts(t, 6, 4, 1)
}

// runRandomRollouts creates a random unit graph and edits it, with one pull request per step. It asserts that every
// written state contains only values that a comment showed before the approval, and that Terragrunt then plans no
// changes.
func runRandomRollouts(t *testing.T, seed uint64, unitCount, editCount int) {
	t.Helper()
	env := testenv.New(t, testenv.Options{})
	for round, units := range generateHistory(seed, unitCount, editCount) {
		t.Logf("round %d: %+v", round, units)
		files := forgetest.Files{}
		for _, u := range units {
			files = mergeFiles(files, renderUnits(u.toInlineUnit()))
		}
		pr := env.OpenPullRequest(mergeFiles(files, forgetest.Files{"README.md": fmt.Sprintln("Round", round)}))
		pr.WaitForPlanSuccess()
		applyAndVerifyReviewed(t, env, pr)
		for _, u := range units {
			output, err := env.RunTerragrunt(files, getUnitPath(u.name), "plan", "-detailed-exitcode", "-no-color")
			require.NoError(t, err, "a fresh plan of %s is not empty:\n%s", u.name, output)
		}
		pr.Merge()
	}
	env.AssertStateNeverContained("mock", "pending", tfplan.DerivedPrefix)
}

// applyAndVerifyReviewed asserts that one approval applies the whole rollout, and only values that the comment showed.
func applyAndVerifyReviewed(t *testing.T, env *testenv.Env, pr *testenv.PullRequest) {
	t.Helper()
	if _, apply := pr.GetStatuses(); apply.State == vcs.Success {
		return
	}
	reviewedComment := pr.GetComment()
	writesBefore := len(env.Backend.Writes())
	versionCounts := map[string]int{}
	for _, unit := range env.Backend.Writes() {
		versionCounts[unit]++
	}
	pr.Approve()
	require.Contains(t, pr.RunCommand("terrace apply"), "✅", reviewedComment)
	pr.WaitForApplyStatus(vcs.Success)
	for _, unit := range env.ListWrittenUnits(writesBefore) {
		versions := env.Backend.Versions(unit)
		var previousInputs []string
		if versionCounts[unit] > 0 {
			previousInputs = parseResourceInputs(t, versions[versionCounts[unit]-1])
		}
		for _, version := range versions[versionCounts[unit]:] {
			for _, value := range parseResourceInputs(t, version) {
				require.True(t, slices.Contains(previousInputs, value) || isValueInComment(reviewedComment, value),
					"%q was applied, and not shown in:\n%s", value, reviewedComment)
			}
		}
	}
}

func parseResourceInputs(t *testing.T, state testrepo.State) []string {
	t.Helper()
	var file struct {
		Resources []struct {
			Instances []struct {
				Attributes struct {
					Input struct {
						Value string `json:"value"`
					} `json:"input"`
				} `json:"attributes"`
			} `json:"instances"`
		} `json:"resources"`
	}
	require.NoError(t, json.Unmarshal(state, &file))
	var inputs []string
	for _, resource := range file.Resources {
		for _, instance := range resource.Instances {
			require.NotEmpty(t, instance.Attributes.Input.Value)
			inputs = append(inputs, instance.Attributes.Input.Value)
		}
	}
	return inputs
}

// isValueInComment reports whether comment shows value, where a placeholder or an unknown part matches any ID or hash.
func isValueInComment(comment, value string) bool {
	placeholderPattern := regexp.MustCompile(`\\\((pending [^)]*|known after apply\\)\)`)
	return slices.ContainsFunc(regexp.MustCompile(`"(u\d+[=#][^"…]*)"`).FindAllStringSubmatch(comment, -1), func(match []string) bool {
		return regexp.MustCompile("^" + placeholderPattern.ReplaceAllString(regexp.QuoteMeta(match[1]), "[0-9a-f-]{8,36}") + "$").MatchString(value)
	})
}

// generateHistory returns the initial units, and the units after each edit.
func generateHistory(seed uint64, unitCount, editCount int) [][]randomUnit {
	random := rand.New(rand.NewPCG(seed, 0))
	units := make([]randomUnit, unitCount)
	for i := range units {
		units[i] = randomUnit{name: fmt.Sprint("u", i), inputExpr: drawInputExpr(random)}
		units[i].randomizeEdges(random, units[:i])
	}
	history := [][]randomUnit{slices.Clone(units)}
	for range editCount {
		// One edited unit is in the upstream half, where it affects the most dependents.
		for _, i := range []int{random.IntN(unitCount / 2), random.IntN(unitCount)} {
			units[i].mutate(random, units[:i])
		}
		history = append(history, slices.Clone(units))
	}
	return history
}

// randomUnit outputs an id that is known only after apply, a label that is known at plan time, and its input.
type randomUnit struct {
	name              string
	generation, label int
	// inputExpr is the value that the unit computes from its input.
	inputExpr string
	edges     []randomEdge
}

func drawInputExpr(random *rand.Rand) string {
	expressions := []string{"var.in", "var.in", "substr(sha1(var.in), 0, 8)", "lower(var.in)", `"${var.in},${md5(var.in)}"`}
	return expressions[random.IntN(len(expressions))]
}

type randomEdge struct {
	upstream, output string
	hasMock          bool
}

func (u *randomUnit) randomizeEdges(random *rand.Rand, candidates []randomUnit) {
	u.edges = nil
	for _, upstream := range candidates {
		if random.IntN(len(candidates)+1) < 2 {
			u.edges = append(u.edges, randomEdge{upstream.name, []string{"id", "id", "label", "taken", "taken"}[random.IntN(5)], random.IntN(2) == 0})
		}
	}
}

func (u *randomUnit) mutate(random *rand.Rand, candidates []randomUnit) {
	switch random.IntN(6) {
	case 0:
		u.inputExpr = drawInputExpr(random)
	case 1:
		u.randomizeEdges(random, candidates)
	case 2, 3:
		u.label++
	default:
		u.generation++
	}
}

func (u *randomUnit) toInlineUnit() inlineUnit {
	unit := inlineUnit{name: u.name}
	parts := []string{"taken"}
	for _, edge := range u.edges {
		var settings []string
		if edge.hasMock {
			settings = []string{fmt.Sprintf(`mock_outputs = { %s = "mock-%s" }`, edge.output, edge.upstream)}
		}
		unit.blocks += formatDependency(edge.upstream, settings...)
		parts = append(parts, fmt.Sprintf("${dependency.%s.outputs.%s}", edge.upstream, edge.output))
	}
	unit.inputs = `in = "` + strings.Join(parts, ",") + `"`
	// The value ends with the name of the unit, because the comment omits a suffix that grouped plans have in common.
	unit.module = fmt.Sprintf(`
variable "in" { type = string }
resource "terraform_data" "core" {
  input            = "%[1]s#%[2]d"
  triggers_replace = %[2]d
}
resource "terraform_data" "this" { input = "%[1]s=%[3]d,${%[4]s},%[1]s" }
output "id" { value = terraform_data.core.id }
output "label" { value = "label%[3]d" }
output "taken" { value = %[4]s }`, u.name, u.generation, u.label, u.inputExpr)
	return unit
}
