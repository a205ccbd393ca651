package atlantis

import (
	"slices"
	"strings"

	"terrace/internal/config/serverrules"
	"terrace/internal/rules"
	"terrace/vcs"
)

const allReposGlob = "**"

func (m *migration) convertServerConfig(config serverConfig) serverrules.File {
	var file serverrules.File
	if policies := m.convertPolicies(config); policies != nil {
		file.Repos = append(file.Repos, serverrules.Entry{Repo: allReposGlob, Policies: policies})
	}
	var anyMergeable bool
	for _, repo := range config.Repos {
		glob, converted := convertRepoID(repo.ID)
		switch {
		case repo.Workflow == "":
		case glob == allReposGlob && converted:
			m.defaultWorkflow = repo.Workflow
		default:
			m.addTodo("workflow "+repo.Workflow, repo.ID, "Its var files are not migrated. Add them to var_files in that repository's terrace.yaml.")
		}
		mergeable := m.reportRequirements(repo.ApplyRequirements, repo.ID)
		overridesEarlier := anyMergeable && repo.ApplyRequirements != nil
		if !converted && (mergeable || overridesEarlier) {
			m.addTodo("id", repo.ID, "No equivalent glob exists, so every repository requires mergeable. Narrow that in the rules file.")
		}
		if mergeable || overridesEarlier && converted {
			file.Repos = append(file.Repos, serverrules.Entry{Repo: vcs.RepoPattern(glob), Mergeable: &mergeable})
		}
		anyMergeable = anyMergeable || mergeable
	}
	return file
}

// convertRepoID converts id to a glob. It supports a repository name, and regular expressions for all repositories or
// all of one owner.
func convertRepoID(id string) (glob string, converted bool) {
	expression, isExpression := strings.CutPrefix(id, "/")
	if !isExpression {
		if strings.Count(id, "/") < 2 || strings.ContainsAny(id, ":*") {
			return allReposGlob, false
		}
		return id, true
	}
	expression = strings.TrimSuffix(strings.TrimPrefix(strings.TrimSuffix(expression, "/"), "^"), "$")
	prefix, hasWildcard := strings.CutSuffix(strings.NewReplacer(`\.`, ".", `\/`, "/").Replace(expression), ".*")
	host, _, _ := strings.Cut(prefix, "/")
	switch {
	case hasWildcard && prefix == "":
		return allReposGlob, true
	case hasWildcard && strings.HasSuffix(prefix, "/") && strings.Contains(host, ".") && !strings.ContainsAny(prefix, `\*+?()[]{}|^$:`):
		return prefix + "**", true
	default:
		return allReposGlob, false
	}
}

func (m *migration) convertPolicies(config serverConfig) []rules.Policy {
	var policies []rules.Policy
	defaults := config.Policies
	if defaults.ConftestVersion != "" {
		m.addTodo("conftest_version", "", "Terrace runs the conftest on its PATH. Install that version there.")
	}
	for _, policySet := range defaults.PolicySets {
		owners := rules.Principals{
			Users: slices.Concat(defaults.Owners.Users, policySet.Owners.Users),
			Teams: slices.Concat(defaults.Owners.Teams, policySet.Owners.Teams),
		}
		policies = append(policies, rules.Policy{Path: policySet.Path, Owners: owners})
		m.addTodo("policy_sets", policySet.Name,
			"Migrated for every repository. Put the files at the same path on Terrace's server, and conftest on its PATH. "+
				"Every Rego package is checked, not just main.")
		if slices.ContainsFunc(owners.Teams, func(team string) bool { return !strings.Contains(team, "/") }) {
			m.addTodo("owners.teams", policySet.Name, "In the rules file, put the organisation before each team, as in acme/security.")
		}
		if policySet.NoSelfApproval {
			m.addTodo("prevent_self_approve", policySet.Name,
				"Not migrated: owners can waive the policy on their own pull request. It still needs approval.")
		}
		if defaults.StickyApprovals || policySet.StickyApprovals {
			m.addTodo("sticky_policy_approvals", policySet.Name, "Not migrated: a waiver covers one plan. Waive again after a new one.")
		}
		if max(defaults.ApproveCount, policySet.ApproveCount) > 1 {
			m.addTodo("approve_count", policySet.Name, "Not migrated: one owner can waive a policy. To allow no waiver, remove its owners.")
		}
	}
	return policies
}
