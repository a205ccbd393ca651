package requirements

import (
	"slices"

	"terrace/vcs"
)

// findDefect returns why review is not a valid approval of the current code.
func (e evaluator) findDefect(review Review) ApprovalDefect {
	switch {
	case review.User.ID == e.snapshot.PullRequest.Author.ID:
		return ByAuthor
	case review.IsBot:
		return ByBot
	case review.Access < vcs.Write:
		return WithoutWriteAccess
	case review.Contribution == ContributedCode:
		return ByContributor
	case !review.SameCode && review.Commit != "" && review.Commit != e.snapshot.PullRequest.Head:
		return OfOtherCommit
	case !review.SameCode || review.CoveredRevision < e.snapshot.CodeRevision:
		return BeforePublication
	case review.Contribution == ContributionUnknown:
		return ByPossibleContributor
	default:
		return NoDefect
	}
}

// listValidApprovals returns the approvals that are valid for the current code, one per user.
func (e evaluator) listValidApprovals() []Review {
	var approvals []Review
	for _, review := range e.snapshot.Reviews {
		isDuplicate := slices.ContainsFunc(approvals, func(other Review) bool { return other.User.ID == review.User.ID })
		if review.State == vcs.Approved && e.findDefect(review) == NoDefect && !isDuplicate {
			approvals = append(approvals, review)
		}
	}
	return approvals
}

func (e evaluator) checkCodeApprovals() []Reason {
	if len(e.approvals) >= e.rules.Approvals {
		return nil
	}
	reason := Reason{Kind: NeedsApproval, RequiredCount: e.rules.Approvals, ValidCount: len(e.approvals)}
	for _, review := range e.snapshot.Reviews {
		if defect := e.findDefect(review); review.State == vcs.Approved && defect != NoDefect {
			reason.InvalidApprovals = append(reason.InvalidApprovals, InvalidApproval{Review: review.Review, Defect: defect})
		}
	}
	return []Reason{reason}
}

// checkPlanApprovals returns a reason if too few approvals were given after the changes of u were published.
func (e evaluator) checkPlanApprovals(u Unit) []Reason {
	validApprovals, staleApprovals := splitApprovals(e.approvals, u)
	if len(staleApprovals) == 0 || len(validApprovals) >= e.rules.Approvals {
		return nil
	}
	return []Reason{{Kind: StaleApproval, Logins: listLogins(staleApprovals)}}
}

func splitApprovals(approvals []Review, u Unit) (validApprovals, staleApprovals []Review) {
	for _, approval := range approvals {
		if approval.CoveredRevision >= u.PublishedRevision {
			validApprovals = append(validApprovals, approval)
		} else {
			staleApprovals = append(staleApprovals, approval)
		}
	}
	return validApprovals, staleApprovals
}

func (e evaluator) listApprovers(units []Unit) []vcs.User {
	var users []vcs.User
	for _, approval := range e.approvals {
		if len(units) == 0 || slices.ContainsFunc(units, func(u Unit) bool { return approval.CoveredRevision >= u.PublishedRevision }) {
			users = append(users, approval.User)
		}
	}
	return users
}

// checkChangeRequests counts change requests on any commit, until they are withdrawn or dismissed.
func (e evaluator) checkChangeRequests() []Reason {
	changeRequests := slices.DeleteFunc(slices.Clone(e.snapshot.Reviews), func(review Review) bool {
		return review.State != vcs.ChangesRequested || review.Access < vcs.Write
	})
	if len(changeRequests) == 0 {
		return nil
	}
	return []Reason{{Kind: ChangesRequested, Logins: listLogins(changeRequests)}}
}

func listLogins(reviews []Review) []string {
	logins := make([]string, len(reviews))
	for i, review := range reviews {
		logins[i] = review.User.Login
	}
	return logins
}
