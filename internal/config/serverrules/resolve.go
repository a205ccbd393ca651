package serverrules

import (
	"cmp"

	"terrace/internal/config/repoconfig"
	"terrace/internal/rules"
)

// ResolveRules returns the effective rules of a repository. base must be the terrace.yaml of the base branch, never
// that of the pull request.
func (c *Config) ResolveRules(host, repoName string, base repoconfig.File) rules.Rules {
	entry := c.mergeEntries(host, repoName)
	resolved := rules.Merge(entry.Config, base.Config)
	resolved.VolatileAttributes = entry.VolatileAttributes
	if entry.EmergencyTeam != nil {
		resolved.EmergencyTeam = *entry.EmergencyTeam
	}
	if entry.DriftInterval != nil {
		resolved.DriftInterval = entry.DriftInterval.toDuration()
	}
	return resolved
}

// mergeEntries merges the entries that match the repository, in file order.
func (c *Config) mergeEntries(host, repoName string) Entry {
	var merged Entry
	for _, entry := range c.file.Repos {
		if !entry.Repo.Matches(host, repoName) {
			continue
		}
		merged.Override(entry.Config)
		merged.EmergencyTeam = cmp.Or(entry.EmergencyTeam, merged.EmergencyTeam)
		merged.DriftInterval = cmp.Or(entry.DriftInterval, merged.DriftInterval)
		merged.VolatileAttributes = append(merged.VolatileAttributes, entry.VolatileAttributes...)
		merged.Notifications = append(merged.Notifications, entry.Notifications...)
		merged.Credentials = append(merged.Credentials, entry.Credentials...)
	}
	return merged
}
