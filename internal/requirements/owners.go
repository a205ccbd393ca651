package requirements

import (
	"slices"
	"strings"

	"terrace/internal/rules"
	"terrace/vcs"
)

// ownerRequirement is a number of approvals required from a set of owners.
type ownerRequirement struct {
	owners        rules.Principals
	requiredCount int
}

func (e evaluator) checkOwners(u Unit) []Reason {
	var reasons []Reason
	for _, rule := range e.rules.Owners {
		requiredCount := rule.GetRequiredApprovals(u.Destroys)
		if requiredCount == 0 || !rule.Units.Covers(u.Dir) {
			continue
		}
		ownerRequirements := []ownerRequirement{{rule.Principals, requiredCount}}
		if rule.Codeowners {
			var err error
			if ownerRequirements, err = e.codeowners.findOwnerRequirements(u, requiredCount); err != nil {
				reasons = append(reasons, Reason{Kind: OwnersUnknown, Causes: []string{err.Error()}})
			}
		}
		for _, requirement := range ownerRequirements {
			reasons = append(reasons, e.checkOwnerRequirement(requirement, u, requiredCount > rule.GetRequiredApprovals(false))...)
		}
	}
	return reasons
}

func (e evaluator) checkOwnerRequirement(requirement ownerRequirement, u Unit, isForDestroy bool) []Reason {
	ownerApprovals := slices.DeleteFunc(slices.Clone(e.approvals), func(r Review) bool {
		return !includesUser(requirement.owners, r.User, r.Teams)
	})
	validApprovals, staleApprovals := splitApprovals(ownerApprovals, u)
	if len(validApprovals) >= requirement.requiredCount {
		return nil
	}
	ownerNames := slices.Compact(slices.Sorted(slices.Values(slices.Concat(requirement.owners.Users, requirement.owners.Teams))))
	return []Reason{{
		Kind: NeedsOwner, Owners: ownerNames, RequiredCount: requirement.requiredCount, ValidCount: len(validApprovals),
		Logins: listLogins(staleApprovals), IsForDestroy: isForDestroy,
	}}
}

// ListRelevantTeams returns the teams whose membership can affect a decision on units, a waiver or an emergency.
func ListRelevantTeams(r rules.Rules, forge vcs.Kind, codeownersText string, units []Unit) []string {
	var teams []string
	if r.EmergencyTeam != "" {
		teams = append(teams, r.EmergencyTeam)
	}
	for _, policy := range r.Policies {
		teams = append(teams, policy.Owners.Teams...)
	}
	var codeownersUnits []Unit
	for _, rule := range r.Owners {
		ownedUnits := slices.DeleteFunc(slices.Clone(units), func(u Unit) bool { return !rule.Units.Covers(u.Dir) })
		if rule.Codeowners {
			codeownersUnits = append(codeownersUnits, ownedUnits...)
		} else if len(ownedUnits) > 0 {
			teams = append(teams, rule.Teams...)
		}
	}
	teams = append(teams, listCodeownerTeams(forge, codeownersText, codeownersUnits)...)
	slices.Sort(teams)
	return slices.Compact(teams)
}

func listCodeownerTeams(forge vcs.Kind, text string, units []Unit) []string {
	var teams []string
	file := parseCodeowners(forge, text)
	for _, u := range units {
		ownerRequirements, _ := file.findOwnerRequirements(u, 1) // Evaluate reports an invalid file.
		for _, requirement := range ownerRequirements {
			teams = append(teams, requirement.owners.Teams...)
		}
	}
	return teams
}

// MayWaive reports whether user, a member of teams, owns every policy in policyPaths. An empty policyPaths means all
// policies.
func MayWaive(r rules.Rules, user vcs.User, teams []string, policyPaths ...string) bool {
	if len(policyPaths) == 0 {
		for _, policy := range r.Policies {
			policyPaths = append(policyPaths, policy.Path)
		}
	}
	for _, path := range policyPaths {
		policies := slices.DeleteFunc(slices.Clone(r.Policies), func(p rules.Policy) bool { return p.Path != path })
		if len(policies) == 0 || slices.ContainsFunc(policies, func(p rules.Policy) bool { return !includesUser(p.Owners, user, teams) }) {
			return false
		}
	}
	return len(policyPaths) > 0
}

// MayDeclareEmergency reports whether a member of teams may apply with --emergency.
func MayDeclareEmergency(r rules.Rules, teams []string) bool {
	return r.EmergencyTeam != "" && hasName(teams, r.EmergencyTeam)
}

func hasWaivablePolicy(r rules.Rules) bool {
	return slices.ContainsFunc(r.Policies, func(p rules.Policy) bool { return !p.Owners.IsEmpty() })
}

func usesCodeowners(r rules.Rules) bool {
	return slices.ContainsFunc(r.Owners, func(o rules.Owners) bool { return o.Codeowners })
}

func includesUser(principals rules.Principals, user vcs.User, teams []string) bool {
	return hasName(principals.Users, user.Login) ||
		slices.ContainsFunc(teams, func(team string) bool { return hasName(principals.Teams, team) })
}

// hasName ignores case, as every forge does.
func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
