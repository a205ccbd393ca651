package pullrequest

import (
	"terrace/internal/rollout"
	"terrace/internal/tfplan"
)

// RunOutput is the displayable output of a run.
type RunOutput struct {
	Summary           *tfplan.Summary `json:"summary,omitempty"`
	Text              string          `json:"text,omitempty"`
	LegacyDifferences []string        `json:"differences,omitempty"` // Earlier releases stored sentences instead of Differences.
	IgnoredAttributes []string        `json:"ignored,omitempty"`
	Policy            Policy          `json:"policy,omitzero"`
	Hooks             []Hook          `json:"hooks,omitempty"`
	Failure           *Failure        `json:"failure,omitempty"`
	// Differences are the changes that the reviewed plan did not show.
	Differences []tfplan.Difference `json:"typedDifferences,omitempty"`
	// FailedChecks lists the failures of `check` blocks.
	FailedChecks []tfplan.FailedCheck `json:"failedChecks,omitempty"`
	// Warnings name the tools of the run that are newer than any tested.
	Warnings []string `json:"warnings,omitempty"`
	// CreatedResources and StartedResources are set if an apply's state is unsaved. They are the addresses whose creation
	// the log shows as complete, and as only started.
	CreatedResources []string `json:"createdResources,omitempty"`
	StartedResources []string `json:"startedResources,omitempty"`
}

// RunOutputs maps runs to their outputs.
type RunOutputs map[rollout.RunID]RunOutput

// ListVisibleRuns returns the runs whose outputs a complete view needs.
func (s *State) ListVisibleRuns() []rollout.RunID {
	var ids []rollout.RunID
	for _, record := range s.Records {
		ids = append(ids, record.ListVisibleRuns()...)
	}
	for _, unsaved := range s.UnsavedStates {
		ids = append(ids, unsaved.Run)
	}
	return ids
}

// Operation is an import, a state modification or a bootstrap that awaits apply.
type Operation struct {
	// Verb is the command's name, such as "state rm".
	Verb string   `json:"verb"`
	Args []string `json:"args,omitempty"`
	// Text is the output of the dry run.
	Text string `json:"text,omitempty"`
}

// Failure describes why a run failed.
type Failure struct {
	Summary string `json:"summary"`
	// File is relative to the repository's root. File and Line may be unset.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Detail is the relevant excerpt of the log.
	Detail string `json:"detail,omitempty"`
	// StateLockID identifies the state lock that another process holds, if that is the cause.
	StateLockID string `json:"stateLockId,omitempty"`
}

// Policy is the result of checking a plan against the policies.
type Policy struct {
	Denials  []string `json:"denials,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	// Failure is the error that prevented the policies from running.
	Failure string           `json:"failure,omitempty"`
	Waiver  rollout.Decision `json:"waiver,omitzero"`
}

// IsBlocking reports whether the policies prevent the plan from being applied.
func (p Policy) IsBlocking() bool {
	return (len(p.Denials) > 0 || p.Failure != "") && p.Waiver.Actor == ""
}

// Hook is the output of a hook that is configured to show it.
type Hook struct {
	Name   string `json:"name"`
	Output string `json:"output,omitempty"`
}
