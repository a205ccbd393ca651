package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terrace/internal/gitid"
	"terrace/internal/requirements"
)

// Blocker explains an unmet apply requirement.
type Blocker struct {
	Text string
	// IsInstruction means that Text ends with an unterminated instruction, which a command can follow.
	IsInstruction bool
}

// FormatBlockers returns each of blockers as complete sentences.
func (r *Rollout) FormatBlockers(blockers []Blocker) []string {
	var sentences []string
	for _, blocker := range blockers {
		if blocker.IsInstruction {
			blocker.Text += ", then comment `" + r.CommandPrefix + " apply`."
		}
		sentences = append(sentences, blocker.Text)
	}
	return sentences
}

// describeDecision returns each distinct unmet requirement once. One that is specific to units starts with their IDs.
func (r *Rollout) describeDecision(decision requirements.Decision) []Blocker {
	var blockers, unitBlockers []Blocker
	for _, reason := range decision.Reasons {
		blockers = append(blockers, r.newBlocker(reason))
	}
	unitsByBlocker := map[Blocker][]string{}
	for _, unitID := range slices.SortedFunc(maps.Keys(decision.Units), CompareNatural) {
		for _, reason := range decision.Units[unitID] {
			blocker := r.newBlocker(reason)
			if unitsByBlocker[blocker] == nil {
				unitBlockers = append(unitBlockers, blocker)
			}
			unitsByBlocker[blocker] = append(unitsByBlocker[blocker], string(unitID))
		}
	}
	for _, blocker := range unitBlockers {
		blocker.Text = FormatList(slices.Compact(unitsByBlocker[blocker]), maxListedNames, " and ") + ": " + blocker.Text
		blockers = append(blockers, blocker)
	}
	return blockers
}

func (r *Rollout) newBlocker(reason requirements.Reason) Blocker {
	instructionKinds := []requirements.ReasonKind{
		requirements.Draft, requirements.ChangesRequested, requirements.NeedsApproval, requirements.StaleApproval, requirements.NeedsOwner,
	}
	return Blocker{Text: r.describeRequirement(reason), IsInstruction: slices.Contains(instructionKinds, reason.Kind)}
}

func (r *Rollout) describeRequirement(reason requirements.Reason) string {
	var waiverHint string
	if reason.IsWaivable {
		waiverHint = ", or ask an owner of the policy to waive it"
	}
	switch reason.Kind {
	case requirements.NotOpen:
		return "The pull request is no longer open. Only an open one can be applied."
	case requirements.Draft:
		return "The pull request is a draft. Mark it as ready"
	case requirements.PlanOnly:
		return "This repository is set to plan_only. " +
			"To apply, turn that off where it is set: in the server's rules or the base branch's terrace.yaml."
	case requirements.WrongBranch:
		return fmt.Sprintf("Pull requests into %s are planned but not applied. "+
			"Change the base to %s, or have the branch listed in the server's apply_branches.",
			r.BaseBranch, cmp.Or(r.DefaultBranch, "the default branch"))
	case requirements.Frozen:
		return "Applies are frozen: " + joinClauses(reason.Causes) + ". Try again once the freeze is lifted."
	case requirements.EmergencyNotAllowed:
		if len(reason.Owners) == 0 {
			return "Emergency applies are off, since the server's rules name no emergency_team. Apply without `--emergency`."
		}
		return fmt.Sprintf("%s is not in %s, which alone may declare an emergency. Ask one of its members.",
			formatMentions(reason.Logins), reason.Owners[0])
	case requirements.NotMergeable:
		return "The pull request must be mergeable first: " + joinClauses(reason.Causes) + "."
	case requirements.ChangesRequested:
		return formatMentions(reason.Logins) + " requested changes. Get their approval or have the review dismissed"
	case requirements.NeedsApproval:
		return r.describeMissingApprovals(reason) + " Ask someone with write access, other than the author, to approve"
	case requirements.StaleApproval:
		return describeStaleApprovals(reason.Logins) + " Ask for a new approval"
	case requirements.NeedsOwner:
		return describeMissingOwners(reason) + " Ask an owner with write access, other than the author, to approve"
	case requirements.OwnersUnknown:
		return "The rules require approval from CODEOWNERS, which cannot be evaluated: " + joinClauses(reason.Causes) +
			". Fix that file on the base branch."
	case requirements.DeniedByPolicy:
		return "A policy denies the plan. Change the code" + waiverHint + "."
	case requirements.PolicyError:
		return "A policy could not be run on the plan. Fix it and comment `" + r.CommandPrefix + " plan`" + waiverHint + "."
	}
	return string(reason.Kind)
}

func (r *Rollout) describeMissingApprovals(reason requirements.Reason) string {
	sentences := []string{"The pull request needs " + formatApprovalCount(reason, "") + "."}
	for _, approval := range reason.InvalidApprovals[:min(len(reason.InvalidApprovals), maxListedNames)] {
		var predicate string
		switch approval.Defect {
		case requirements.ByAuthor:
			predicate = "is the author, whose own approval does not count."
		case requirements.ByBot:
			predicate = "is a bot, whose approval does not count."
		case requirements.ByContributor:
			predicate = "contributed code to this pull request, so their approval does not count."
		case requirements.ByPossibleContributor:
			predicate = "may have contributed code: the forge's record of who pushed is incomplete. " +
				"If that persists, open a pull request from a new branch of this repository."
		case requirements.WithoutWriteAccess:
			predicate = "approved, but has no write access."
		case requirements.OfOtherCommit:
			predicate = fmt.Sprintf("approved %s, and the head is now %s.", approval.Commit.Short(), gitid.Commit(r.Head).Short())
		default:
			predicate = "approved before the plans of the current code were published."
		}
		sentences = append(sentences, "@"+approval.User.Login+" "+predicate)
	}
	return strings.Join(sentences, " ")
}

func describeMissingOwners(reason requirements.Reason) string {
	subject := "The plan"
	if reason.IsForDestroy {
		subject = "The plan destroys resources, so it"
	}
	source := " from its owners (" + FormatList(reason.Owners, maxListedNames, " or ") + ")"
	message := subject + " needs " + formatApprovalCount(reason, source) + "."
	if len(reason.Logins) > 0 {
		message += " " + describeStaleApprovals(reason.Logins)
	}
	return message
}

func describeStaleApprovals(logins []string) string {
	return formatMentions(logins) + " approved before these changes were published."
}

// formatApprovalCount returns a phrase such as "2 approvals from its owners, and has 1". source follows the noun.
func formatApprovalCount(reason requirements.Reason, source string) string {
	phrase := "an approval" + source
	if reason.RequiredCount > 1 {
		phrase = fmt.Sprintf("%d approvals%s", reason.RequiredCount, source)
	}
	if reason.ValidCount > 0 {
		phrase += fmt.Sprintf(", and has %d", reason.ValidCount)
	}
	return phrase
}

func formatMentions(logins []string) string {
	mentions := make([]string, len(logins))
	for i, login := range logins {
		mentions[i] = "@" + login
	}
	return FormatList(mentions, maxListedNames, " and ")
}

// joinClauses joins external texts for use inside a sentence.
func joinClauses(texts []string) string {
	clauses := make([]string, len(texts))
	for i, text := range texts {
		clauses[i] = strings.TrimRight(strings.Join(strings.Fields(text), " "), ".")
	}
	return strings.Join(clauses, "; ")
}
