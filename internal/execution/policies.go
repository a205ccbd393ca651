package execution

import (
	"context"
	"strings"

	"terrace/internal/policy"
	"terrace/internal/pullrequest"
	"terrace/internal/requirements"
)

func (c *Coordinator) checkPolicies(ctx context.Context, policies []policy.Policy, showJSON []byte, result *PlanResult) {
	if len(policies) == 0 {
		return
	}
	evaluation := policy.Check(ctx, c.executor.ExecuteCheck, policies, showJSON)
	result.Output.Policy = pullrequest.Policy{
		Denials: formatFindings(evaluation.Denials), Warnings: formatFindings(evaluation.Warnings),
		Failure: strings.Join(formatFindings(evaluation.Failures), " "),
	}
	result.Plan.ViolatedPolicies = evaluation.ListBlockingPolicies()
	switch {
	case len(evaluation.Denials) > 0:
		result.Plan.Policy = requirements.PolicyDenied
	case len(evaluation.Failures) > 0:
		result.Plan.Policy = requirements.PolicyFailed
	}
}
