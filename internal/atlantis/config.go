package atlantis

import "terrace/internal/rules"

// These types declare the migrated keys. notes.go reports all other keys.

type repoConfig struct {
	Automerge     bool                `yaml:"automerge"`
	ParallelApply *bool               `yaml:"parallel_apply"`
	Policies      map[string]any      `yaml:"policies"`
	Autodiscover  autodiscover        `yaml:"autodiscover"`
	Projects      []project           `yaml:"projects"`
	Workflows     map[string]workflow `yaml:"workflows"`
}

type autodiscover struct {
	IgnorePaths []string `yaml:"ignore_paths"`
}

type project struct {
	Name              string   `yaml:"name"`
	Dir               string   `yaml:"dir"`
	Workspace         string   `yaml:"workspace"`
	Workflow          string   `yaml:"workflow"`
	DependsOn         []string `yaml:"depends_on"`
	OrderGroup        int      `yaml:"execution_order_group"`
	ApplyRequirements []string `yaml:"apply_requirements"`
	Autoplan          struct {
		Enabled      *bool    `yaml:"enabled"`
		WhenModified []string `yaml:"when_modified"`
	} `yaml:"autoplan"`
}

// workflow maps a command, such as plan, to its steps. A step is a name, or a mapping from a name to arguments whose
// type depends on the name.
type workflow map[string]struct {
	Steps []any `yaml:"steps"`
}

type serverConfig struct {
	Repos     []serverRepo        `yaml:"repos"`
	Workflows map[string]workflow `yaml:"workflows"`
	Policies  struct {
		Owners          rules.Principals `yaml:"owners"`
		ApproveCount    int              `yaml:"approve_count"`
		StickyApprovals bool             `yaml:"sticky_policy_approvals"`
		ConftestVersion string           `yaml:"conftest_version"`
		PolicySets      []policySet      `yaml:"policy_sets"`
	} `yaml:"policies"`
}

type serverRepo struct {
	ID                string   `yaml:"id"`
	Workflow          string   `yaml:"workflow"`
	ApplyRequirements []string `yaml:"apply_requirements"`
}

type policySet struct {
	Name            string           `yaml:"name"`
	Path            string           `yaml:"path"`
	Owners          rules.Principals `yaml:"owners"`
	ApproveCount    int              `yaml:"approve_count"`
	NoSelfApproval  bool             `yaml:"prevent_self_approve"`
	StickyApprovals bool             `yaml:"sticky_policy_approvals"`
}
