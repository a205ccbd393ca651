package pullrequest

import (
	"fmt"

	"terrace/internal/command"
	"terrace/internal/notification"
	"terrace/internal/unit"
)

// Effects holds the side effects that the caller must execute when it saves the state.
type Effects struct {
	Notices []Notice
	// Outcomes holds the finished apply requests. Each gets its own comment.
	Outcomes []ApplyOutcome
	Audit    []AuditEntry
	Events   []notification.Event
	// UnitsToCancel lists the units whose runs to interrupt, including applies.
	UnitsToCancel []unit.ID
	// HasUserActivity is true if a user pushed or gave a command.
	HasUserActivity bool
	// HasNewAnalysis is true if SetAnalysis was called.
	HasNewAnalysis bool
	// NeedsAnalysis is true if the scope has changed.
	NeedsAnalysis bool
	// HasBootstrapped is true if this pull request created a state backend, which others may be waiting for.
	HasBootstrapped bool
	// ModifiedUnits lists the units whose state an apply may have changed, which other pull requests may have read.
	ModifiedUnits []unit.ID
}

// Notice is an event that Terrace reports in a new comment. Kind determines which of the other fields are set.
type Notice struct {
	Kind NoticeKind
	// Actor is the login of the user who gave Command.
	Actor   string
	Command command.Command
	// Units are the units that Command selected, or those that an unlocked or closed pull request has started to apply.
	Units []unit.ID
	// ApplyingUnits stay locked after an unlock.
	ApplyingUnits []unit.ID
	// Reasons explain NoticeRejected, and Err explains NoticeInvalidCommand.
	Reasons []Reason
	Err     error
}

// NoticeKind is the kind of a Notice.
type NoticeKind int

// Notice kinds.
const (
	NoticeHelp NoticeKind = iota + 1
	NoticeInvalidCommand
	NoticeRejected
	NoticePlanRequested
	NoticeEmergencyAccepted
	NoticeSkipped
	NoticeWaived
	NoticeCancelled
	NoticeNothingToCancel
	NoticeUnlocked
	// NoticeEnded means that the pull request is closed or merged, and its last run has finished.
	NoticeEnded
)

// ApplyOutcome is the result of one apply request.
type ApplyOutcome struct {
	// AppliedUnits are the units that this apply completed.
	AppliedUnits []unit.ID
	// Operations has the operation of each applied unit that had one, since the unit now shows the subsequent plan.
	Operations map[unit.ID]Operation
	// Actor is the login of the user who requested the apply.
	Actor string
	// EmergencyReason is the reason given with --emergency.
	EmergencyReason string
	// AbortReason, unless its Kind is empty, is why the apply did not reach every unit.
	AbortReason Reason
}

func (s *State) addNotice(notice Notice) { s.Effects.Notices = append(s.Effects.Notices, notice) }

func (s *State) addEvent(kind notification.Kind, applyRequest *ApplyRequest, units []unit.ID, reason string) {
	s.Effects.Events = append(s.Effects.Events, notification.Event{
		ID: fmt.Sprintf("%s-%d-%d", kind, s.ID, applyRequest.ID), Kind: kind, Timestamp: s.Now,
		Repo: s.Repo.FullName(), PullRequest: s.Number, Title: s.Snapshot.PullRequest.Title, URL: s.Snapshot.PullRequest.URL,
		Commit: string(s.Snapshot.PullRequest.Head), Actor: applyRequest.Request.User.Login, Units: units, Reason: reason,
	})
}
