package rules

import (
	"cmp"
	"slices"
)

const defaultApprovals = 1

// Merge returns the rules that result from the server's configuration and the repository's, in which the stricter value
// of each key prevails. The fields that only the server can set are zero.
func Merge(server, repo Config) Rules {
	merged := Rules{
		Approvals:     max(getOrDefault(server.Approvals, defaultApprovals), getOrDefault(repo.Approvals, 0)),
		Mergeable:     getOrDefault(server.Mergeable, false) || getOrDefault(repo.Mergeable, false),
		PlanOnly:      getOrDefault(server.PlanOnly, false) || getOrDefault(repo.PlanOnly, false),
		Automerge:     mergeOptIn(server.Automerge, repo.Automerge),
		MaxApplies:    mergeLimit(server.MaxApplies, repo.MaxApplies),
		Owners:        slices.Concat(server.Owners, repo.Owners),
		Policies:      slices.Concat(server.Policies, repo.Policies),
		Hooks:         slices.Concat(server.Hooks, repo.Hooks),
		ApplyBranches: Layers[string]{server.ApplyBranches, repo.ApplyBranches},
		Stages:        Layers[Stage]{server.Stages, repo.Stages},
	}
	for i := range merged.Policies {
		merged.Policies[i].OnServer = i < len(server.Policies)
	}
	return merged
}

// Override replaces the keys of c that override sets, except that it appends owners, policies and hooks. Unlike
// [Merge], it can loosen a rule.
func (c *Config) Override(override Config) {
	c.Approvals = cmp.Or(override.Approvals, c.Approvals)
	c.Mergeable = cmp.Or(override.Mergeable, c.Mergeable)
	c.PlanOnly = cmp.Or(override.PlanOnly, c.PlanOnly)
	c.Automerge = cmp.Or(override.Automerge, c.Automerge)
	c.MaxApplies = cmp.Or(override.MaxApplies, c.MaxApplies)
	if override.ApplyBranches != nil {
		c.ApplyBranches = override.ApplyBranches
	}
	if override.Stages != nil {
		c.Stages = override.Stages
	}
	c.Owners = slices.Concat(c.Owners, override.Owners)
	c.Policies = slices.Concat(c.Policies, override.Policies)
	c.Hooks = slices.Concat(c.Hooks, override.Hooks)
}

// mergeOptIn reports whether server or repo is true and neither is false.
func mergeOptIn(server, repo *bool) bool {
	return cmp.Or(server, repo) != nil && getOrDefault(server, true) && getOrDefault(repo, true)
}

func mergeLimit(server, repo *int) int {
	if server != nil && repo != nil {
		return min(*server, *repo)
	}
	return getOrDefault(cmp.Or(server, repo), 0)
}

func getOrDefault[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
