package execution

import (
	"terrace/internal/policy"
	"terrace/internal/pullrequest"
	"terrace/internal/view"
	"terrace/runner"
)

// formatFindings returns each finding as one string, with its policy in backticks, as a pullrequest.RunOutput stores it.
func formatFindings(findings []policy.Finding) []string {
	var messages []string
	for _, finding := range findings {
		messages = append(messages, view.QuoteCode(finding.Policy)+": "+finding.Message)
	}
	return messages
}

func convertFailure(failure *runner.Failure) *pullrequest.Failure {
	if failure == nil {
		return nil
	}
	return &pullrequest.Failure{
		Summary: failure.Summary, File: failure.File, Line: failure.Line, Detail: failure.Detail, StateLockID: failure.StateLockID,
	}
}
