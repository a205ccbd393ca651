// Package requirements evaluates whether the units of a pull request may be applied, and returns the reasons if not. It
// performs no I/O: the caller supplies a Snapshot.
//
// Revisions count the published comments of a pull request. They serve as a logical clock, so that Terrace's clock is
// never compared with the forge's.
package requirements

import (
	"terrace/internal/rules"
	"terrace/internal/unit"
	"terrace/vcs"
)

// Snapshot is the state of a pull request according to the forge and the store.
type Snapshot struct {
	PullRequest vcs.PullRequest
	Reviews     []Review
	// CodeRevision is the revision at which the pull request's diff last changed.
	CodeRevision  int64
	MergeBlockers []string
	// FreezeReason is empty if applies are not frozen.
	FreezeReason string
	// Codeowners is the content of the base branch's CODEOWNERS, parsed in the dialect of Forge.
	Codeowners string
	Forge      vcs.Kind
}

// Review is a reviewer's current review, with their permissions and the revision that it covers.
type Review struct {
	vcs.Review

	Access vcs.Access `json:"access"`
	// Teams is the subset of ListRelevantTeams that the reviewer belongs to.
	Teams []string `json:"teams,omitempty"`
	// CoveredRevision is the latest revision that was published when the review was first seen.
	CoveredRevision int64 `json:"covers"`
	// SameCode is false if the diff of the reviewed commit differs from that of the head.
	SameCode bool `json:"sameCode"`
	// Contribution is empty if the review cannot count as an approval for another reason.
	Contribution Contribution `json:"contribution,omitempty"`
}

// Contribution is whether a reviewer pushed or authored code of the pull request.
type Contribution string

// The contributions. Their values are stored.
const (
	ContributedNothing Contribution = "none"
	ContributedCode    Contribution = "code"
	// ContributionUnknown means that the forge's record of pushes is incomplete.
	ContributionUnknown Contribution = "unknown"
)

// IsDefinite reports whether c holds for as long as the head and the base branch are the same.
func (c Contribution) IsDefinite() bool { return c == ContributedNothing || c == ContributedCode }

// Request is an apply command from a user who is known to have write access.
type Request struct {
	User vcs.User `json:"by"`
	// Teams is the subset of ListRelevantTeams that User belongs to.
	Teams     []string `json:"teams,omitempty"`
	Emergency bool     `json:"emergency,omitempty"`
}

// Unit is a unit with changes.
type Unit struct {
	ID unit.ID
	// Dir determines the unit's owners.
	Dir unit.Dir
	// Kind determines which file is looked up in CODEOWNERS. It defaults to Terragrunt.
	Kind unit.Kind
	// PublishedRevision is the revision that first published the unit's changes.
	PublishedRevision int64
	Destroys          bool
	Policy            PolicyStatus
}

// PolicyStatus is the result of the policy checks on a plan.
type PolicyStatus string

// Policy statuses. PolicyPassed also applies if there are no policies.
const (
	PolicyPassed PolicyStatus = ""
	PolicyDenied PolicyStatus = "denied"
	PolicyFailed PolicyStatus = "failed"
	PolicyWaived PolicyStatus = "waived"
)

// evaluator holds the state of one call to Evaluate.
type evaluator struct {
	rules    rules.Rules
	snapshot Snapshot
	request  Request
	// isEmergency is true only if an authorized user requested an emergency apply.
	isEmergency bool
	// approvals holds the approvals that are valid for the current code.
	approvals  []Review
	codeowners codeownersFile
}

// Evaluate returns every unmet requirement for applying units on request.
func Evaluate(r rules.Rules, snapshot Snapshot, request Request, units []Unit) Decision {
	e := evaluator{rules: r, snapshot: snapshot, request: request}
	e.isEmergency = request.Emergency && MayDeclareEmergency(r, request.Teams)
	e.approvals = e.listValidApprovals()
	if usesCodeowners(r) {
		e.codeowners = parseCodeowners(snapshot.Forge, snapshot.Codeowners)
	}

	decision := Decision{Reasons: e.checkPullRequest(), Approvers: e.listApprovers(units), Units: map[unit.ID][]Reason{}}
	for _, u := range units {
		if reasons := e.checkUnit(u); len(reasons) > 0 {
			decision.Units[u.ID] = reasons
		}
	}
	return decision
}

func (e evaluator) checkPullRequest() []Reason {
	reasons := append(e.checkState(), e.checkEmergency()...)
	reasons = append(reasons, e.checkChangeRequests()...)
	if e.rules.Mergeable && len(e.snapshot.MergeBlockers) > 0 {
		reasons = append(reasons, Reason{Kind: NotMergeable, Causes: e.snapshot.MergeBlockers})
	}
	if e.isEmergency {
		return reasons
	}
	if e.snapshot.FreezeReason != "" {
		reasons = append(reasons, Reason{Kind: Frozen, Causes: []string{e.snapshot.FreezeReason}})
	}
	return append(reasons, e.checkCodeApprovals()...)
}

func (e evaluator) checkState() []Reason {
	pr := e.snapshot.PullRequest
	switch {
	case pr.State != vcs.Open:
		return []Reason{{Kind: NotOpen}}
	case e.rules.PlanOnly:
		return []Reason{{Kind: PlanOnly}}
	case !e.rules.AllowsApply(pr.BaseBranch, pr.Repo.DefaultBranch):
		return []Reason{{Kind: WrongBranch}}
	case pr.Draft:
		return []Reason{{Kind: Draft}}
	}
	return nil
}

func (e evaluator) checkEmergency() []Reason {
	switch {
	case e.isEmergency || !e.request.Emergency:
		return nil
	case e.rules.EmergencyTeam == "":
		return []Reason{{Kind: EmergencyNotAllowed}}
	default:
		return []Reason{{Kind: EmergencyNotAllowed, Logins: []string{e.request.User.Login}, Owners: []string{e.rules.EmergencyTeam}}}
	}
}

func (e evaluator) checkUnit(u Unit) []Reason {
	reasons := e.checkPolicy(u)
	if e.isEmergency {
		return reasons
	}
	reasons = append(reasons, e.checkPlanApprovals(u)...)
	return append(reasons, e.checkOwners(u)...)
}

func (e evaluator) checkPolicy(u Unit) []Reason {
	switch u.Policy {
	case PolicyPassed, PolicyWaived:
		return nil
	case PolicyDenied:
		return []Reason{{Kind: DeniedByPolicy, IsWaivable: hasWaivablePolicy(e.rules)}}
	default:
		return []Reason{{Kind: PolicyError, IsWaivable: hasWaivablePolicy(e.rules)}}
	}
}
