package adapt

import (
	"errors"
	"fmt"
	"strings"

	"terrace/vcs"
)

// ConvertErrorToFindings converts vcs.ErrForbidden and vcs.ErrNotFound to a finding with fix. It returns other errors
// unchanged.
func ConvertErrorToFindings(err error, fix string) ([]vcs.Finding, error) {
	switch {
	case errors.Is(err, vcs.ErrForbidden):
		return []vcs.Finding{{Text: "The forge rejected Terrace's credentials: " + err.Error(), Fix: fix}}, nil
	case errors.Is(err, vcs.ErrNotFound):
		return []vcs.Finding{{Text: "The forge's API was not found: " + err.Error(), Fix: "Check the forge's URL. " + fix}}, nil
	default:
		return nil, err
	}
}

// BuildAccessFindings reports how many repositories user can access, and those in which it lacks role.
func BuildAccessFindings(user vcs.User, repoCount int, reposWithoutRole []string, role string) []vcs.Finding {
	const maxNamesRunes = 300
	findings := []vcs.Finding{{Text: fmt.Sprintf("Signed in as %s. Accessible repositories: %d.", user.Login, repoCount)}}
	fix := fmt.Sprintf("Make %s %s of each repository that Terrace should manage.", user.Login, role)
	if repoCount == 0 {
		findings[0].Fix = fix
	}
	if len(reposWithoutRole) > 0 {
		names := Truncate(strings.Join(reposWithoutRole, ", "), maxNamesRunes)
		findings = append(findings, vcs.Finding{Text: fmt.Sprintf("%s is not %s of: %s", user.Login, role, names), Fix: fix})
	}
	return findings
}
