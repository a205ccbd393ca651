package requirements

import (
	"terrace/internal/unit"
	"terrace/vcs"
)

// ReasonKind is the machine-readable category of a Reason.
type ReasonKind string

// The kinds of reason.
const (
	NotOpen             ReasonKind = "not_open"
	Draft               ReasonKind = "draft"
	PlanOnly            ReasonKind = "plan_only"
	WrongBranch         ReasonKind = "wrong_branch"
	Frozen              ReasonKind = "frozen"
	EmergencyNotAllowed ReasonKind = "no_emergency"
	NotMergeable        ReasonKind = "not_mergeable"
	ChangesRequested    ReasonKind = "changes_requested"
	NeedsApproval       ReasonKind = "needs_approval"
	StaleApproval       ReasonKind = "stale_approval"
	NeedsOwner          ReasonKind = "needs_owner"
	OwnersUnknown       ReasonKind = "owners_unknown"
	DeniedByPolicy      ReasonKind = "policy_denied"
	PolicyError         ReasonKind = "policy_failed"
)

// Reason is one unmet apply requirement. Kind determines which of the other fields are set.
type Reason struct {
	Kind ReasonKind
	// Logins are the users who requested changes, whose approval is stale, or who may not declare an emergency.
	Logins []string
	// Owners are the users and teams who may approve, or the emergency team.
	Owners []string
	// RequiredCount and ValidCount are numbers of approvals.
	RequiredCount, ValidCount int
	// InvalidApprovals are the approvals that NeedsApproval does not count.
	InvalidApprovals []InvalidApproval
	// IsForDestroy is true if RequiredCount is higher because the plan destroys resources.
	IsForDestroy bool
	// IsWaivable is true if a policy has owners.
	IsWaivable bool
	// Causes are external texts: the forge's merge blockers, the reason for a freeze, or the error in CODEOWNERS.
	Causes []string
}

// InvalidApproval is an approval that does not count.
type InvalidApproval struct {
	vcs.Review

	Defect ApprovalDefect
}

// ApprovalDefect is why an approval does not count.
type ApprovalDefect int

// Approval defects.
const (
	NoDefect ApprovalDefect = iota
	ByAuthor
	ByBot
	ByContributor
	ByPossibleContributor
	WithoutWriteAccess
	OfOtherCommit
	BeforePublication
)

// Decision is the result of Evaluate.
type Decision struct {
	// Reasons block every unit.
	Reasons []Reason
	// Units maps a unit to the reasons that block only that unit.
	Units map[unit.ID][]Reason
	// Approvers lists the users whose approval is valid for at least one unit.
	Approvers []vcs.User
}

// AllowsAll reports whether every requirement is met.
func (d Decision) AllowsAll() bool { return len(d.Reasons)+len(d.Units) == 0 }

// Allows reports whether the evaluated unit unitID may be applied.
func (d Decision) Allows(unitID unit.ID) bool { return len(d.Reasons)+len(d.Units[unitID]) == 0 }
