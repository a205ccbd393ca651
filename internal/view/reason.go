package view

import (
	"strconv"
	"strings"

	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
)

// reasonTemplates has a sentence for each kind of reason except RequirementsUnmet. DescribeReason defines the variables.
var reasonTemplates = map[pullrequest.ReasonKind]string{
	pullrequest.AbortedByCancel:    "It was cancelled by {actor}.",
	pullrequest.AbortedByUnlock:    "The pull request was unlocked by {actor}.",
	pullrequest.AbortedByPush:      "The pull request changed before this apply finished: its head is now `{head}`.",
	pullrequest.AbortedByClose:     "The pull request was closed while it was being applied.",
	pullrequest.AbortedByMerge:     "The pull request was merged while it was being applied.",
	pullrequest.AbortedBySyncError: "Terrace could not verify with the forge that the approval is still valid.",
	pullrequest.AbortedByLockWait:  "Another pull request holds a lock that this one now needs.",

	pullrequest.SyncFailed:     "Terrace cannot read this pull request now: {cause}. Try again later.",
	pullrequest.NoWriteAccess:  "Commands need write access to this repository, which {actor} does not have.",
	pullrequest.CommandExpired: "The command expired before Terrace could handle it. If it is still needed, comment it again.",
	pullrequest.CommandEdited:  "The comment was edited, so Terrace cannot tell who wrote the command. Give it in a new comment.",
	pullrequest.CommandOutdated: "The command was delivered late, and new plans were published after it was written. " +
		"Read them, then comment again.",
	pullrequest.AlreadyClosed:   "This pull request is closed.",
	pullrequest.AlreadyMerged:   "This pull request is merged.",
	pullrequest.AnalysisFailed:  "This pull request cannot be planned: {cause}",
	pullrequest.AnalysisPending: "Units are still being added to the rollout. Read their plans, then comment again.",
	pullrequest.ApplyInProgress: "An apply is in progress. Wait for its result, or comment `{prefix} cancel`.",
	pullrequest.NotAffected:     "This pull request does not affect {units}. `{prefix} plan -d PATH` adds a unit.",
	pullrequest.UntrustedFork: "This pull request comes from a fork, and planning runs its code with real credentials. " +
		"Read the code, then comment `{prefix} plan --commit {fullHead}`.",
	pullrequest.CommitNotHead: "The head is now `{head}`, not `{commit}`. Read the new commits, then give the SHA of the head.",
	pullrequest.CommitAmbiguous: "More than one commit of this pull request starts with `{commit}`. " +
		"Read the head again, and give its full SHA.",
	pullrequest.PlansDiscarded:  "This pull request was unlocked, and its plans were discarded. Comment `{prefix} plan` first.",
	pullrequest.HeadUnpublished: "The plans of `{head}` were not published yet. Read them, then comment again.",
	pullrequest.HeadChanged: "The published plans were of `{commit}`, and the head is now `{head}`. " +
		"Read the new plans, then comment again.",
	pullrequest.DestroyNeedsUnit:    "Name what to destroy: `{prefix} plan --destroy -d PATH`.",
	pullrequest.OperationNeedsUnit:  "This command works on exactly one unit. Select it with `-d PATH`.",
	pullrequest.NoAffectedUnits:     "This pull request affects no unit, so there is nothing to apply.",
	pullrequest.NothingToApply:      "Nothing is left to apply.",
	pullrequest.PlanPending:         "There is no plan yet for {units}. Read it when it is published, then comment again.",
	pullrequest.PlanMissing:         "There is no plan to apply for {units}. Terrace's comment says why.",
	pullrequest.PlanChanged:         "The plan of {units} changed after the command was given. Read it, then comment again.",
	pullrequest.PlanPartial:         "The plan of {units} was partial, so later units wait for a full plan. Comment `{prefix} plan`.",
	pullrequest.EarlierStagePending: "An earlier stage must be applied before {units}. Apply that first.",
	pullrequest.ManualStage:         "The stage {stage} is manual, and needs its own apply command.",
	pullrequest.PredecessorsPending: "{units} is applied after {predecessors}, whose changes are not applied. " +
		"Apply those first, or all with `{prefix} apply`.",
	pullrequest.NeedsDestroyRemoved: "The only remaining change destroys {units}, which this pull request removes. " +
		"Comment `{prefix} apply --destroy-removed`, or `{prefix} skip -d PATH REASON` to keep its resources.",
	pullrequest.DestroyPrevented: "`prevent_destroy` protects {units} and all that it depends on. " +
		"Comment `{prefix} skip -d PATH REASON`, or remove the setting on the base branch first.",
	pullrequest.LockHeld:   "This pull request is waiting for its locks: pull request {holder} holds {units}.",
	pullrequest.LockQueued: "This pull request is waiting for its locks, behind another in the queue.",
	pullrequest.LockApplying: "An emergency apply does not take the lock of a unit that is being applied. " +
		"Comment again when that apply has ended.",
	pullrequest.NothingToSkip:  "Nothing is left to do for {units}.",
	pullrequest.NothingToWaive: "The plan of {units} violates no policy.",
	pullrequest.NotPolicyOwner: "Only a policy's owners can waive it, and {actor} does not own every policy that {units} violates.",

	pullrequest.StateUnsaved: "An earlier apply of {units} could not write its state. " +
		"Comment `{prefix} state restore -d PATH`, or `{prefix} state discard -d PATH` to continue without the stored copy.",
	pullrequest.StateLost: "An earlier apply of {units} may not have saved its state, and Terrace has no copy. " +
		"Import the resources that exist but are not in the state, then comment `{prefix} state discard -d PATH`.",
	pullrequest.NoUnsavedState: "No unsaved state blocks {units}.",
}

// DescribeReason returns the sentences that explain reason: at least one, which is empty for the zero value.
func (r *Rollout) DescribeReason(reason pullrequest.Reason) []string {
	if reason.Kind == pullrequest.RequirementsUnmet {
		return r.FormatBlockers(r.describeDecision(reason.Requirements))
	}
	template, found := reasonTemplates[reason.Kind]
	if !found {
		// An earlier release stored the sentence itself.
		return []string{string(reason.Kind)}
	}
	return []string{strings.NewReplacer(
		"{prefix}", r.CommandPrefix,
		"{head}", gitid.Commit(r.Head).Short(),
		"{fullHead}", r.Head,
		"{units}", formatUnitList(reason.Units),
		"{predecessors}", formatUnitList(reason.Predecessors),
		"{actor}", QuoteCode(reason.Actor),
		"{commit}", reason.Commit,
		"{stage}", QuoteCode(reason.Stage),
		"{holder}", strconv.Itoa(reason.Holder),
		"{cause}", reason.Cause,
	).Replace(template)}
}
