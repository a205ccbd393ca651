package rules

import "terrace/internal/unit"

// Config holds the keys that terrace.yaml shares with the server's rules file. A nil pointer means that the key is not
// set.
type Config struct {
	Approvals     *int     `yaml:"approvals,omitempty"`
	Mergeable     *bool    `yaml:"mergeable,omitempty"`
	ApplyBranches []string `yaml:"apply_branches,omitempty"`
	PlanOnly      *bool    `yaml:"plan_only,omitempty"`
	Automerge     *bool    `yaml:"automerge,omitempty"`
	MaxApplies    *int     `yaml:"max_applies,omitempty"`
	Owners        []Owners `yaml:"owners,omitempty"`
	Policies      []Policy `yaml:"policies,omitempty"`
	Hooks         []Hook   `yaml:"hooks,omitempty"`
	Stages        []Stage  `yaml:"stages,omitempty"`
}

// Principals is a set of users and teams.
type Principals struct {
	Users []string `json:"users,omitempty" yaml:"users,omitempty"`
	Teams []string `json:"teams,omitempty" yaml:"teams,omitempty"`
}

// IsEmpty reports whether p has no users and no teams.
func (p Principals) IsEmpty() bool { return len(p.Users)+len(p.Teams) == 0 }

// Owners requires approval of Units by specific users or teams.
type Owners struct {
	Units      unit.Globs `json:"units" yaml:"units"`
	Principals `yaml:",inline"`

	// Codeowners takes the principals from the base branch's CODEOWNERS file instead.
	Codeowners bool `json:"codeowners,omitempty" yaml:"codeowners,omitempty"`
	// Approvals defaults to 1 if nil.
	Approvals *int `json:"approvals,omitempty" yaml:"approvals,omitempty"`
	// DestroyApprovals is the number of approvals required for a plan that destroys or replaces a resource.
	DestroyApprovals int `json:"destroyApprovals,omitempty" yaml:"destroy_approvals,omitempty"`
}

// GetRequiredApprovals returns the number of owners who must approve a plan.
func (o Owners) GetRequiredApprovals(isDestructive bool) int {
	requiredCount := 1
	if o.Approvals != nil {
		requiredCount = *o.Approvals
	}
	if isDestructive {
		return max(requiredCount, o.DestroyApprovals)
	}
	return requiredCount
}

// Policy is a Rego file or directory that each plan must pass.
type Policy struct {
	Path string `json:"path" yaml:"path"`
	// Owners may waive the policy.
	Owners Principals `json:"owners,omitzero" yaml:"owners,omitempty"`
	// OnServer is true if Path is relative to the server's rules file, and false if it is in the base branch. [Merge] sets
	// it.
	OnServer bool `json:"onServer,omitempty" yaml:"-"`
}

// HookPhase is the point in a run at which a hook executes.
type HookPhase string

// The hook phases.
const (
	BeforePlan  HookPhase = "before_plan"
	AfterPlan   HookPhase = "after_plan"
	BeforeApply HookPhase = "before_apply"
	AfterApply  HookPhase = "after_apply"
)

// Hook is a command that runs before or after each unit's plan or apply.
type Hook struct {
	Name  string    `json:"name" yaml:"name"`
	Phase HookPhase `json:"when" yaml:"when"`
	// Command is run by sh in the unit's directory.
	Command    string `json:"command"              yaml:"command"`
	ShowOutput bool   `json:"showOutput,omitempty" yaml:"show_output,omitempty"`
}

// Stage is a set of units that is applied after the preceding stages.
type Stage struct {
	Name  string     `json:"name"  yaml:"name"`
	Units unit.Globs `json:"units" yaml:"units"`
	// Manual makes the stage require a separate apply command.
	Manual bool `json:"manual,omitempty" yaml:"manual,omitempty"`
}
