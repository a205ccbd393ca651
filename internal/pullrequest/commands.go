package pullrequest

import (
	"errors"
	"slices"
	"time"

	"terrace/internal/command"
	"terrace/internal/gitid"
	"terrace/internal/requirements"
	"terrace/internal/rollout"
	"terrace/internal/unit"
	"terrace/vcs"
)

// maxCommandAge is the maximum delay between writing a command and handling it, for example during a forge outage.
const maxCommandAge = 10 * time.Minute

// Comment is a comment that addresses Terrace.
type Comment struct {
	ID      int64
	ForgeID vcs.CommentID
	Author  vcs.User
	Body    string
	// Revision and Head are the published revision and head when the comment arrived.
	Revision   rollout.Revision
	Head       gitid.Commit
	ReceivedAt time.Time

	// MinAge and IsEdited are those of vcs.PostedComment.
	MinAge   time.Duration
	IsEdited bool
	// Access and Teams are the author's current permissions on the forge.
	Access vcs.Access
	Teams  []string
}

// commandHandler validates one command and executes it on a pull request.
type commandHandler struct {
	state   *State
	comment Comment
	cmd     command.Command
	// selectedIDs are the units that cmd selects. It is empty if cmd applies to all.
	selectedIDs []unit.ID
}

// HandleCommand executes the command in comment on state, or adds a notice with the reasons why it is rejected.
func HandleCommand(state *State, comment Comment) {
	cmd, err := command.Parse(state.Server.CommandPrefix, comment.Body)
	if errors.Is(err, command.ErrNotACommand) {
		return
	}
	if err == nil {
		err = (&commandHandler{state: state, comment: comment, cmd: cmd}).execute()
	}
	switch reasons, isRejected := errors.AsType[rejectionError](err); {
	case isRejected:
		state.addNotice(Notice{Kind: NoticeRejected, Command: cmd, Reasons: reasons})
		if cmd.Verb == command.Apply {
			state.addAuditEntry(AuditEntry{Action: AuditRejected, Actor: comment.Author.Login, Rejection: reasons[0]})
		}
	case err != nil:
		state.addNotice(Notice{Kind: NoticeInvalidCommand, Err: err})
	}
}

func (h *commandHandler) execute() error {
	state, actor := h.state, h.comment.Author.Login
	switch {
	case h.cmd.Verb == command.Help:
		h.acknowledge(NoticeHelp, nil)
		return nil
	case state.Workflow.SyncError != "":
		return rejectionError{{Kind: SyncFailed, Cause: state.Workflow.SyncError}}
	case h.comment.Access < vcs.Write:
		return rejectionError{{Kind: NoWriteAccess, Actor: actor}}
	case h.comment.IsEdited:
		return rejectionError{{Kind: CommandEdited}}
	case max(state.Now.Sub(h.comment.ReceivedAt), h.comment.MinAge) > maxCommandAge:
		return rejectionError{{Kind: CommandExpired}}
	case h.cmd.Verb == command.Cancel:
		state.Cancel(actor)
		return nil
	case state.Snapshot.PullRequest.State == vcs.Merged:
		return rejectionError{{Kind: AlreadyMerged}}
	case !state.IsOpen():
		return rejectionError{{Kind: AlreadyClosed}}
	case h.cmd.Verb == command.Unlock:
		state.Unlock(actor)
		return nil
	case len(state.Analysis.Problems) > 0:
		return rejectionError{{Kind: AnalysisFailed, Cause: state.Analysis.Problems[0].String()}}
	case state.Workflow.ApplyRequest != nil:
		return rejectionError{{Kind: ApplyInProgress}}
	}

	state.Effects.HasUserActivity = true
	var err error
	if h.selectedIDs, err = h.selectUnits(); err != nil {
		return err
	}
	switch h.cmd.Verb {
	case command.Apply:
		return h.handleApply()
	case command.Skip:
		return h.handleSkip()
	case command.Waive:
		return h.handleWaive()
	default:
		return h.handlePlan()
	}
}

// acknowledge adds a notice that the command was executed on unitIDs.
func (h *commandHandler) acknowledge(kind NoticeKind, unitIDs []unit.ID) {
	h.state.addNotice(Notice{Kind: kind, Actor: h.comment.Author.Login, Command: h.cmd, Units: unitIDs})
}

// selectUnits returns the units that cmd selects, or nil if it applies to all.
func (h *commandHandler) selectUnits() ([]unit.ID, error) {
	if !h.cmd.HasSelector() {
		return nil, nil
	}
	unitIDs := slices.Clone(h.state.Analysis.UnitIDs)
	for unitID := range h.state.Analysis.Sources {
		unitIDs = append(unitIDs, unitID)
	}
	slices.Sort(unitIDs)
	return h.cmd.Select(slices.Compact(unitIDs), h.state.Analysis.Projects)
}

// filterAffected returns the statuses of the affected units that the command selects.
func (h *commandHandler) filterAffected(evaluation *rollout.Evaluation) ([]*rollout.UnitStatus, error) {
	if len(h.selectedIDs) == 0 {
		return evaluation.Units, nil
	}
	statuses := slices.DeleteFunc(slices.Clone(evaluation.Units), func(status *rollout.UnitStatus) bool {
		return !slices.Contains(h.selectedIDs, status.ID)
	})
	if len(statuses) == 0 {
		return nil, rejectionError{{Kind: NotAffected, Units: h.selectedIDs}}
	}
	return statuses, nil
}

// verifyHeadPublished rejects a command whose author cannot have seen the plans of the current head.
func (h *commandHandler) verifyHeadPublished() error {
	head := h.state.Snapshot.PullRequest.Head
	switch {
	case h.state.GetSuspension().Kind == SuspensionFork:
		return rejectionError{{Kind: UntrustedFork}}
	case h.state.Workflow.Pause.Kind == SuspensionUnlocked:
		return rejectionError{{Kind: PlansDiscarded}}
	case !h.state.HasCurrentAnalysis():
		return rejectionError{{Kind: AnalysisPending}}
	case h.comment.Head == "":
		return rejectionError{{Kind: HeadUnpublished}}
	case h.comment.Head != head:
		return rejectionError{{Kind: HeadChanged, Commit: h.comment.Head.Short()}}
	case h.isOlderThanRevision():
		return rejectionError{{Kind: CommandOutdated}}
	default:
		return nil
	}
}

// isOlderThanRevision reports whether the comment was delivered late, and written before the latest revision was
// published. Its Revision may then be one that its author has not seen.
func (h *commandHandler) isOlderThanRevision() bool {
	writtenAt := h.state.Now.Add(-h.comment.MinAge)
	return writtenAt.Before(h.comment.ReceivedAt) && writtenAt.Before(h.state.Workflow.RevisionTime)
}

func (h *commandHandler) newRequest() requirements.Request {
	return requirements.Request{User: h.comment.Author, Teams: h.comment.Teams, Emergency: h.cmd.Emergency}
}
