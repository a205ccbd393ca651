package git

import (
	"context"
	"fmt"
)

// CheckVersion returns the output of `git version`. It fails if git is missing or too old to merge without a working
// tree.
func CheckVersion(ctx context.Context) (string, error) {
	const minMajor, minMinor = 2, 38
	version, err := Repo{}.Run(ctx, "version")
	if err != nil {
		return "", fmt.Errorf("install git %d.%d or later: %w", minMajor, minMinor, err)
	}
	var major, minor int
	_, err = fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	if err != nil || major < minMajor || (major == minMajor && minor < minMinor) {
		return "", fmt.Errorf("install git %d.%d or later: this is %s", minMajor, minMinor, version)
	}
	return version, nil
}
