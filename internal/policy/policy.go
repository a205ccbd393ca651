// Package policy evaluates plan JSON against Rego policies with conftest.
package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"terrace/runner"
)

// Program is looked up on PATH.
const Program = "conftest"

const (
	planFile  = "plan.json"
	policyDir = "policy"
	// dataDir is the subdirectory of a policy whose JSON and YAML files are loaded as Rego data.
	dataDir = "data"

	maxFindings     = 100
	maxMessageRunes = 2000
)

// RunFunc runs a check. It returns an error if the program could not be run, but not for a non-zero exit code.
type RunFunc func(context.Context, runner.CheckSpec) (runner.CheckResult, error)

// Finding is one message from one policy. It may contain the plan's sensitive values.
type Finding struct {
	Policy  string `json:"policy"`
	Message string `json:"message"`
}

// Result is the outcome of evaluating a plan against all policies.
type Result struct {
	Denials  []Finding `json:"denials,omitempty"`
	Warnings []Finding `json:"warnings,omitempty"`
	// Failures are errors in evaluating a policy. They block the plan like denials.
	Failures []Finding `json:"failures,omitempty"`
}

// ListBlockingPolicies returns the sorted names of the policies that block the plan, or nil if it passes.
func (r Result) ListBlockingPolicies() []string {
	var names []string
	for _, finding := range slices.Concat(r.Denials, r.Failures) {
		names = append(names, finding.Policy)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Check evaluates each policy separately, so that none can redefine another's rules or add exceptions to them. Every
// error, including the cancellation of ctx, is reported in Result.Failures.
func Check(ctx context.Context, run RunFunc, policies []Policy, plan []byte) Result {
	var result Result
	for _, policy := range policies {
		results, failure := policy.evaluate(ctx, run, plan)
		if failure != "" {
			result.Failures = append(result.Failures, policy.buildFindings([]message{{failure}})...)
			continue
		}
		result.Denials = append(result.Denials, policy.buildFindings(results.Failures)...)
		result.Warnings = append(result.Warnings, policy.buildFindings(results.Warnings)...)
	}
	return result
}

// conftestResult is conftest's JSON output for one namespace.
type conftestResult struct {
	Successes  int       `json:"successes"`
	Failures   []message `json:"failures"`
	Warnings   []message `json:"warnings"`
	Exceptions []message `json:"exceptions"`
}

type message struct {
	Text string `json:"msg"`
}

// evaluate tries Rego v1, and then the syntax before OPA 1.0, which many policies still use.
func (p Policy) evaluate(ctx context.Context, run RunFunc, plan []byte) (total conftestResult, failure string) {
	if p.err != nil {
		return conftestResult{}, p.err.Error()
	}
	files := map[string][]byte{planFile: plan}
	args := []string{"test", planFile, "--no-color", "--output", "json", "--all-namespaces", "--policy", policyDir}
	for name, content := range p.files {
		files[path.Join(policyDir, name)] = content
		if isData(name) && !slices.Contains(args, "--data") {
			args = append(args, "--data", path.Join(policyDir, dataDir))
		}
	}
	var errorMessages []string
	for _, regoVersion := range []string{"v1", "v0"} {
		spec := runner.CheckSpec{Program: Program, Args: slices.Concat(args, []string{"--rego-version", regoVersion}), Files: files}
		output, err := run(ctx, spec)
		if err != nil {
			return conftestResult{}, fmt.Sprintf("%s could not be run: %v", Program, err)
		}
		var results []conftestResult
		if json.Unmarshal(output.Stdout, &results) == nil {
			return mergeResults(results, output.ExitCode)
		}
		errorMessages = append(errorMessages, cmp.Or(strings.TrimSpace(string(output.Stderr)), formatExitError(output.ExitCode)))
	}
	return conftestResult{}, strings.Join(slices.Compact(errorMessages), "\nRead as Rego from before OPA 1.0: ")
}

func mergeResults(results []conftestResult, exitCode int) (total conftestResult, failure string) {
	for _, r := range results {
		total.Successes += r.Successes + len(r.Exceptions)
		total.Failures = append(total.Failures, r.Failures...)
		total.Warnings = append(total.Warnings, r.Warnings...)
	}
	switch {
	case exitCode != 0 && len(total.Failures) == 0:
		return conftestResult{}, formatExitError(exitCode)
	case total.Successes+len(total.Failures)+len(total.Warnings) == 0:
		return conftestResult{}, "the policy has no deny, violation or warn rule, so it checked nothing"
	}
	return total, ""
}

func formatExitError(code int) string {
	return fmt.Sprintf("%s exited with code %d and no result", Program, code)
}

// buildFindings sorts messages, because conftest's order varies, and limits their number and length.
func (p Policy) buildFindings(messages []message) []Finding {
	slices.SortFunc(messages, func(a, b message) int { return strings.Compare(a.Text, b.Text) })
	var findings []Finding
	for i, m := range messages {
		if i == maxFindings {
			return append(findings, Finding{p.name, fmt.Sprintf("and %d more", len(messages)-i)})
		}
		findings = append(findings, Finding{p.name, fmt.Sprintf("%.*s", maxMessageRunes, m.Text)})
	}
	return findings
}
