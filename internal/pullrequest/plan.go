package pullrequest

import (
	"strings"

	"terrace/internal/rollout"
)

// handlePlan handles `plan` and the operations, which are previewed before they are applied.
func (h *commandHandler) handlePlan() error {
	options := rollout.PlanOptions{Flags: h.cmd.Flags, Destroy: h.cmd.Destroy}
	if h.cmd.Verb.IsOperation() {
		options = rollout.PlanOptions{Operation: h.cmd.Verb, Args: h.cmd.Args}
	}
	switch {
	case h.cmd.Destroy && len(h.selectedIDs) == 0:
		return rejectionError{{Kind: DestroyNeedsUnit}}
	case options.Operation != "" && len(h.selectedIDs) != 1:
		return rejectionError{{Kind: OperationNeedsUnit}}
	case options.Operation != "":
		if err := h.state.bindUnsavedState(h.selectedIDs[0], &options); err != nil {
			return err
		}
	}
	if err := h.trustCommit(); err != nil {
		return err
	}

	h.state.Workflow.Pause, h.state.Workflow.RequestedBy = Suspension{}, h.comment.Author.Login
	h.state.Workflow.OutputsGeneration++
	for _, unitID := range h.selectedIDs {
		h.state.includeUnit(unitID)
		h.state.Records.RequestPlan(unitID, options)
		h.state.Records.Update(unitID, func(record *rollout.UnitRecord) { record.Skip = rollout.Skip{} })
	}
	if len(h.selectedIDs) == 0 {
		for _, affected := range h.state.Analysis.Units {
			h.state.Records.RequestPlan(affected.ID, options)
		}
	}

	h.acknowledge(NoticePlanRequested, h.selectedIDs)
	return nil
}

// trustCommit verifies that --commit, if given, identifies the head, and then allows a fork's code to run.
func (h *commandHandler) trustCommit() error {
	head, commitPrefix := h.state.Snapshot.PullRequest.Head, h.cmd.Commit
	isUntrusted := h.state.Workflow.IsUntrustedFork(h.state.Snapshot.PullRequest)
	switch {
	case commitPrefix == "" && isUntrusted:
		return rejectionError{{Kind: UntrustedFork}}
	case commitPrefix == "":
		return nil
	case !strings.HasPrefix(string(head), commitPrefix):
		return rejectionError{{Kind: CommitNotHead, Commit: commitPrefix}}
	}
	for commit := range h.state.Diffs {
		// A collision on a short SHA is cheap to generate.
		if commit != head && strings.HasPrefix(string(commit), commitPrefix) {
			return rejectionError{{Kind: CommitAmbiguous, Commit: commitPrefix}}
		}
	}
	if isUntrusted {
		h.state.Workflow.TrustedCommit = head
		// Until now the fork was analyzed without the server's variables.
		h.state.markScopeChanged()
		h.state.addAuditEntry(AuditEntry{Action: AuditForkTrusted, Actor: h.comment.Author.Login})
	}
	return nil
}
