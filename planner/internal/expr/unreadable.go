package expr

import (
	"slices"
	"strings"

	"terrace/internal/git"
	"terrace/internal/git/lfs"
	"terrace/planner/internal/treefs"
)

// limitMessages are the errors for input that Terragrunt, OpenTofu and Terraform accept but the planner cannot analyze.
var limitMessages = []string{
	fileTooLargeMessage, tooManyOperatorsMessage, numberTooLargeMessage, git.ErrTooLarge.Error(), lfs.ErrPointer.Error(),
	errTooDeep.Error(), errTooManySteps.Error(), ErrTooLarge.Error(), ErrReadsTooDeep.Error(), errTemplatesTooDeep.Error(),
}

// IsLimitMessage reports whether message reports a limit of the planner, as opposed to an error in the repository. It
// matches text because HCL's diagnostics and cached problems do not preserve error values.
func IsLimitMessage(message string) bool {
	return slices.ContainsFunc(limitMessages, func(limitMessage string) bool { return strings.Contains(message, limitMessage) })
}

// RecordUnreadable records that the planner cannot analyze file, which may therefore read any other.
func (s *Scope) RecordUnreadable(file string) {
	s.Trace.Reads = append(s.Trace.Reads, treefs.NewAnyFileRead(file))
	s.Trace.HasUntrackedReads = true
}
