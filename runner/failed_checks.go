package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"terrace/internal/tfplan"
)

// checkWarningPattern matches the warning for a failed assertion, for a failed data source in a check block, and any
// under -compact-warnings. Without a match, no command has to be run to list the failed checks.
var checkWarningPattern = regexp.MustCompile(`(?m)^Warning: Check block|, in check "|^Warnings:$`)

// checkResult is the result of all instances of one object with conditions, as a state records it.
type checkResult struct {
	Kind      string          `json:"object_kind"`
	Address   string          `json:"config_addr"`
	Instances []checkInstance `json:"objects"`
}

type checkInstance struct {
	Status   string   `json:"status"`
	Messages []string `json:"failure_messages"`
}

// parsePlannedChecks returns the check results in the output of `show -json` for a plan.
func parsePlannedChecks(planJSON []byte) ([]checkResult, error) {
	var plan struct {
		Checks []struct {
			Address struct {
				Kind string `json:"kind"`
				Text string `json:"to_display"`
			} `json:"address"`
			Instances []struct {
				Status   string `json:"status"`
				Problems []struct {
					Message string `json:"message"`
				} `json:"problems"`
			} `json:"instances"`
		} `json:"checks"`
	}
	if err := json.Unmarshal(planJSON, &plan); err != nil {
		return nil, &Failure{Summary: fmt.Sprintf("The checks in the plan JSON are invalid: %v.", err)}
	}
	results := make([]checkResult, len(plan.Checks))
	for i, check := range plan.Checks {
		results[i] = checkResult{Kind: check.Address.Kind, Address: check.Address.Text}
		for _, instance := range check.Instances {
			var messages []string
			for _, problem := range instance.Problems {
				messages = append(messages, problem.Message)
			}
			results[i].Instances = append(results[i].Instances, checkInstance{instance.Status, messages})
		}
	}
	return results, nil
}

// readAppliedChecks records the checks that failed in the apply. The apply has succeeded, so an error is only logged.
func (t tool) readAppliedChecks(ctx context.Context) {
	if !checkWarningPattern.MatchString(t.run.result.Text) {
		return
	}
	state, _, err := t.pullState(ctx)
	if err != nil {
		t.run.log.writeLines(fmt.Sprintf("Could not read the results of the checks: %v\n", err))
	}
	t.run.recordFailedChecks(state.CheckResults)
}

// recordFailedChecks sets Result.FailedChecks to the distinct failures of the check blocks in results.
func (r *run) recordFailedChecks(results []checkResult) {
	var failures []tfplan.FailedCheck
	for _, result := range results {
		for _, instance := range result.Instances {
			if result.Kind != "check" || (instance.Status != "fail" && instance.Status != "error") {
				continue
			}
			if len(instance.Messages) == 0 {
				instance.Messages = []string{""}
			}
			for _, message := range instance.Messages {
				failure := tfplan.FailedCheck{Address: result.Address, Message: r.masker.sanitize(message)}
				if !slices.Contains(failures, failure) {
					failures = append(failures, failure)
				}
			}
		}
	}
	slices.SortStableFunc(failures, func(a, b tfplan.FailedCheck) int { return cmp.Compare(a.Address, b.Address) })
	r.result.FailedChecks = failures
}
