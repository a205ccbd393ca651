package pullrequest

// Mode is the purpose of a rollout. It is not stored: see [GetMode].
type Mode int

// Rollout modes.
const (
	// ModePullRequest plans a pull request, locks its units and applies them on command.
	ModePullRequest Mode = iota
	// ModeDrift plans each unit of the default branch against actual outputs. It neither locks nor applies.
	ModeDrift
	// ModeLocal plans a checkout for the CLI. It neither locks nor applies.
	ModeLocal
)

// DriftNumber is the pull request number under which a repository's drift check is stored.
const DriftNumber = 0

// GetMode returns the mode of the rollout that is stored under the pull request number.
func GetMode(number int) Mode {
	if number == DriftNumber {
		return ModeDrift
	}
	return ModePullRequest
}
