package render

import (
	"slices"
	"strings"

	"terrace/internal/command"
	"terrace/internal/pullrequest"
	"terrace/internal/unit"
	"terrace/internal/view"
)

// FormatReplies renders the new comments that report notices and outcomes. v is the rollout after them.
func FormatReplies(v view.Rollout, notices []pullrequest.Notice, outcomes []pullrequest.ApplyOutcome) []string {
	r := renderer{v}
	var replies []string
	for _, notice := range notices {
		if reply := r.formatNotice(notice); reply != "" {
			replies = append(replies, reply)
		}
	}
	for _, outcome := range outcomes {
		replies = append(replies, FormatApplyResult(v, outcome))
	}
	return replies
}

// formatNotice returns "" if notice needs no comment.
func (r *renderer) formatNotice(notice pullrequest.Notice) string {
	unitIDs := view.SortNatural(notice.Units)
	switch notice.Kind {
	case pullrequest.NoticeHelp:
		return FormatHelp(r.CommandPrefix)
	case pullrequest.NoticeInvalidCommand:
		return FormatReply("%v", notice.Err)
	case pullrequest.NoticeRejected:
		return r.formatRejectionNotice(notice)
	case pullrequest.NoticePlanRequested:
		return r.formatPlanNotice(notice.Command.Verb, unitIDs)
	case pullrequest.NoticeEmergencyAccepted:
		return FormatReply("**Emergency apply** by %s, without approval: %s", User(notice.Actor), notice.Command.Reason)
	case pullrequest.NoticeSkipped:
		return FormatReply("Skipped %s, and the units that wait for it. %s includes a unit again.", unitIDs, r.formatCommand("plan -d PATH"))
	case pullrequest.NoticeWaived:
		return FormatReply("Waived the policies for the current plan of %s. A new plan is checked again.", unitIDs)
	case pullrequest.NoticeCancelled:
		return FormatReply("Cancelled by %s. Each OpenTofu or Terraform process is interrupted once, so that it saves its state.",
			Code(notice.Actor))
	case pullrequest.NoticeNothingToCancel:
		return FormatReply("Nothing is running.")
	case pullrequest.NoticeUnlocked:
		return r.formatUnlockNotice(notice)
	case pullrequest.NoticeEnded:
		if r.Suspension.Kind == pullrequest.SuspensionClosed && len(unitIDs) > 0 {
			return FormatClosedNotice(unitIDs)
		}
		return FormatClosingNotice(r.Rollout)
	}
	return ""
}

func (r *renderer) formatRejectionNotice(notice pullrequest.Notice) string {
	var sentences []string
	for _, reason := range notice.Reasons {
		sentences = append(sentences, r.DescribeReason(reason)...)
	}
	if notice.Command.Verb == command.Apply {
		return FormatRejection(sentences, "Not applied.")
	}
	return FormatRejection(sentences, "Nothing was done.")
}

func (r *renderer) formatPlanNotice(verb command.Verb, unitIDs []unit.ID) string {
	switch {
	case verb.IsOperation():
		return FormatReply("Terrace's comment will show what %s would do in %s. Once that is approved, %s executes it.",
			Code(verb), unitIDs, r.formatCommand("apply"))
	case len(unitIDs) > 0:
		return FormatReply("Planning %s at %s. Terrace's comment will show the result.", unitIDs, abbreviateCommit(r.Head))
	case len(r.Units) > 0:
		return FormatReply("Planning again at %s. Terrace's comment will show the result.", abbreviateCommit(r.Head))
	default:
		return FormatReply("This pull request affects no unit, so there is nothing to plan. %s adds one.", r.formatCommand("plan -d PATH"))
	}
}

func (r *renderer) formatUnlockNotice(notice pullrequest.Notice) string {
	paragraphs := []string{
		FormatReply("Unlocked by %s, and the plans are discarded. %s or a push plans again.", Code(notice.Actor), r.formatCommand("plan")),
	}
	if len(notice.ApplyingUnits) > 0 {
		paragraphs = append(paragraphs,
			FormatReply("%s is being applied, and stays locked until that ends.", view.SortNatural(notice.ApplyingUnits)))
	}
	if len(notice.Units) > 0 {
		paragraphs = append(paragraphs, FormatUnlockedNotice(view.SortNatural(notice.Units)))
	}
	return strings.Join(paragraphs, "\n\n")
}

// DescribeApplyFailure returns one line that explains why the apply with outcome did not apply unitIDs: the reason for
// aborting it, or else the failure of the first of those units.
func DescribeApplyFailure(v view.Rollout, outcome pullrequest.ApplyOutcome, unitIDs []unit.ID) string {
	index := slices.IndexFunc(v.Units, func(u view.Unit) bool { return slices.Contains(unitIDs, u.ID) })
	switch {
	case outcome.AbortReason.Kind != "" || index < 0:
		return v.DescribeReason(outcome.AbortReason)[0]
	case v.Units[index].Failure != nil:
		return v.Units[index].Failure.Summary
	default:
		return FormatStateLabel(v.Units[index].State)
	}
}
