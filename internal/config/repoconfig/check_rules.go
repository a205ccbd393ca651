package repoconfig

import (
	"slices"
	"strings"

	"terrace/internal/config/yamlfile"
	"terrace/internal/rules"
)

// CheckRules normalizes the rules decoded from pos and returns the first validation error.
func CheckRules(r *rules.Config, pos yamlfile.Position) error {
	return yamlfile.FirstError(
		checkMinimum(0, r.Approvals, pos.Key("approvals")),
		checkMinimum(1, r.MaxApplies, pos.Key("max_applies")),
		yamlfile.CheckEach(pos.Key("apply_branches"), r.ApplyBranches, CheckPattern),
		yamlfile.CheckEach(pos.Key("owners"), r.Owners, checkOwners),
		yamlfile.CheckEach(pos.Key("policies"), r.Policies, checkPolicy),
		yamlfile.CheckEach(pos.Key("hooks"), r.Hooks, checkHook),
		yamlfile.CheckEach(pos.Key("stages"), r.Stages, checkStage),
		checkUniqueNames(pos.Key("stages"), r.Stages, func(s rules.Stage) string { return s.Name }),
	)
}

// CheckName strips a leading @ from a user or team name, and rejects an invalid name.
func CheckName(name *string, pos yamlfile.Position) error {
	if *name = strings.TrimPrefix(strings.TrimSpace(*name), "@"); *name == "" || strings.ContainsAny(*name, "@, ") {
		return pos.Errorf("expected one user or team name, such as dana or acme/platform")
	}
	return nil
}

func checkPrincipals(p *rules.Principals, pos yamlfile.Position) error {
	if i := slices.IndexFunc(p.Users, func(name string) bool { return strings.Contains(name, "/") }); i >= 0 {
		return pos.Key("users").Index(i).Errorf("%q is a team; list it under teams", p.Users[i])
	}
	return yamlfile.FirstError(
		yamlfile.CheckEach(pos.Key("users"), p.Users, CheckName),
		yamlfile.CheckEach(pos.Key("teams"), p.Teams, CheckName),
	)
}

func checkOwners(o *rules.Owners, pos yamlfile.Position) error {
	switch {
	case o.Codeowners != o.IsEmpty():
		return pos.Errorf("set either users and teams, or codeowners: true")
	case o.GetRequiredApprovals(true) == 0:
		return pos.Errorf("the rule requires no approval; raise approvals or destroy_approvals")
	case !o.Codeowners && len(o.Teams) == 0 && o.GetRequiredApprovals(true) > len(o.Users):
		return pos.Errorf("the rule requires %d approvals but lists only %d users", o.GetRequiredApprovals(true), len(o.Users))
	}
	return yamlfile.FirstError(
		CheckGlobs(o.Units, pos.Key("units")),
		checkPrincipals(&o.Principals, pos),
		checkMinimum(0, o.Approvals, pos.Key("approvals")),
		checkMinimum(0, &o.DestroyApprovals, pos.Key("destroy_approvals")),
	)
}

func checkPolicy(p *rules.Policy, pos yamlfile.Position) error {
	return yamlfile.FirstError(checkRequired(&p.Path, pos.Key("path")), checkPrincipals(&p.Owners, pos.Key("owners")))
}

func checkHook(h *rules.Hook, pos yamlfile.Position) error {
	if !slices.Contains([]rules.HookPhase{rules.BeforePlan, rules.AfterPlan, rules.BeforeApply, rules.AfterApply}, h.Phase) {
		return pos.Key("when").Errorf("expected %s, %s, %s or %s", rules.BeforePlan, rules.AfterPlan, rules.BeforeApply, rules.AfterApply)
	}
	return yamlfile.FirstError(checkRequired(&h.Name, pos.Key("name")), checkRequired(&h.Command, pos.Key("command")))
}

func checkStage(s *rules.Stage, pos yamlfile.Position) error {
	return yamlfile.FirstError(checkRequired(&s.Name, pos.Key("name")), CheckGlobs(s.Units, pos.Key("units")))
}

func checkRequired(text *string, pos yamlfile.Position) error {
	if *text = strings.TrimSpace(*text); *text == "" {
		return pos.Errorf("a value is required")
	}
	return nil
}

func checkMinimum(minimum int, number *int, pos yamlfile.Position) error {
	// The decoder truncates fractions, which would turn 0.5 approvals into 0.
	if number != nil && (*number < minimum || strings.Contains(pos.Text(), ".")) {
		return pos.Errorf("expected an integer, %d or more", minimum)
	}
	return nil
}
