package atlantis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Note describes a key that was not migrated unchanged.
type Note struct {
	// Informational is true if the note requires no action.
	Informational bool
	Key           string
	Advice        string
	// Locations names the projects, repositories or workflows that set Key.
	Locations []string
}

// Notes is a list of notes in order of first occurrence.
type Notes []Note

const maxLocations = 4

func (n Note) String() string {
	locations := n.Locations
	if len(locations) > maxLocations {
		locations = append(slices.Clone(locations[:maxLocations-1]), fmt.Sprintf("and %d more", len(locations)-maxLocations+1))
	}
	if len(locations) == 0 {
		return n.Key + ": " + n.Advice
	}
	return n.Key + " (" + strings.Join(locations, ", ") + "): " + n.Advice
}

func (m *migration) addTodo(key, location, advice string) {
	m.addNote(Note{Key: key, Advice: advice}, location)
}

func (m *migration) addInfo(key, location, reason string) {
	m.addNote(Note{Informational: true, Key: key, Advice: reason}, location)
}

func (m *migration) addNote(addNote Note, location string) {
	i := slices.IndexFunc(m.notes, func(n Note) bool { return n.Key == addNote.Key && n.Advice == addNote.Advice })
	if i < 0 {
		i, m.notes = len(m.notes), append(m.notes, addNote)
	}
	if locations := m.notes[i].Locations; location != "" && (len(locations) == 0 || locations[len(locations)-1] != location) {
		m.notes[i].Locations = append(m.notes[i].Locations, location)
	}
}

// reportKeys adds a note for each key of values that is not migrated, including those of nested projects and
// repositories.
func (m *migration) reportKeys(values map[string]any, location string) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		switch reason, advice := getObsoleteReason(key), getAdvice(key); {
		case key == "projects" || key == "repos":
			items, _ := values[key].([]any)
			for _, item := range items {
				fields, _ := item.(map[string]any)
				m.reportKeys(fields, fmt.Sprint(findFirstValue(fields, "name", "dir", "id")))
			}
		case isMigratedKey(key) || values[key] == nil:
		case key == "delete_source_branch_on_merge" && values[key] == false:
			m.addInfo(key, location, "Terrace deletes no branch.")
		case reason != "":
			m.addInfo(key, location, reason)
		default:
			m.addTodo(key, location, cmp.Or(advice, "Unknown key. If it only defines YAML anchors, they have been resolved."))
		}
	}
}

func findFirstValue(fields map[string]any, keys ...string) any {
	for _, key := range keys {
		if fields[key] != nil {
			return fields[key]
		}
	}
	return ""
}

func isMigratedKey(key string) bool {
	switch key {
	case "version", "automerge", "workflows", "policies", "id", "name", "dir", "workspace", "workflow",
		"depends_on", "execution_order_group", "apply_requirements", "autoplan", "parallel_apply":
		return true
	}
	return false
}

func getObsoleteReason(key string) string {
	switch key {
	case "parallel_plan":
		return "Units are planned in parallel, in dependency order."
	case "external_stores":
		return "Plans are stored in PostgreSQL."
	case "emoji_reaction":
		return "Terrace reacts to each command."
	case "abort_on_execution_order_fail":
		return "A failure always blocks dependent units and later stages."
	case "allowed_overrides", "allowed_workflows", "allow_custom_workflows":
		return "A repository can only tighten the server's rules, and only from its base branch."
	case "import_requirements":
		return "Import and state commands have the same requirements as an apply."
	case "allowed_regexp_prefixes":
		return "Commands select units with globs, as in -d 'live/prod/**'."
	case "silence_pr_comments":
		return "Plans go into one comment, which is edited in place."
	case "autodiscover":
		return "Units are always discovered. The ignore_paths of atlantis.yaml become ignore; put any from repos.yaml there too."
	case "repo_config_file":
		return "The file is always terrace.yaml, at the repository's root."
	}
	return ""
}

func getAdvice(key string) string {
	switch key {
	case "terraform_version":
		return "Pin it in the unit's directory or a parent, in .terraform-version, .opentofu-version or .tool-versions."
	case "terraform_distribution":
		return "Set TERRACE_TOOL on the server, or terraform_binary in the Terragrunt unit."
	case "branch":
		return "Every pull request is planned, and only those into the default branch apply. List other branches in the server's apply_branches."
	case "plan_requirements":
		return "Plans need no approval, except that a fork's must be requested. Give plans read-only access under credentials in the rules file."
	case "repo_locks", "repo_locking":
		return "Locks cannot be disabled or deferred. A pull request locks only the units that it changes, and is planned while it waits."
	case "delete_source_branch_on_merge":
		return "Turn this on in the forge's settings for the repository."
	case "pre_workflow_hooks", "post_workflow_hooks":
		return "Drop any that writes atlantis.yaml, as terragrunt-atlantis-config does. Others can become hooks, which run once for each unit."
	case "policy_check", "custom_policy_check":
		return "Policies run on every plan of the repositories whose rules list them. Run other checkers as after_plan hooks."
	case "metrics":
		return "Point Prometheus at /metrics. There is no StatsD."
	case "team_authz":
		return "Commands need write access. To limit who may approve a unit, use owners."
	}
	return ""
}
