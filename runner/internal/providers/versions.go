package providers

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apparentlymart/go-versions/versions"

	"terrace/runner/internal/providers/protocol"
)

// versionListTTL is the longest delay before a unit without a lock file sees a new version.
const versionListTTL = 5 * time.Minute

type versionList struct {
	versions  versions.List
	fetchedAt time.Time
}

// selectVersion returns the locked version, or else the newest allowed version in sources, like OpenTofu and Terraform.
// It ignores which packages are cached, so that all replicas select the same version.
func (c *Cache) selectVersion(ctx context.Context, provider address, sources []source, required protocol.Requirement,
) (versions.Version, error) {
	if required.LockedVersion != "" {
		return parseVersion(required.LockedVersion)
	}
	constraints := strings.Join(required.Constraints, ", ")
	allowedVersions, err := parseConstraints(constraints)
	if err != nil {
		return versions.Version{}, err
	}
	c.mu.Lock()
	cachedList := c.versionCache[provider]
	c.mu.Unlock()
	newestVersion := cachedList.versions.NewestInSet(allowedVersions)
	if newestVersion != versions.Unspecified && time.Since(cachedList.fetchedAt) < versionListTTL {
		return newestVersion, nil
	}

	availableVersions, err := c.listings.Do(ctx, provider.String(), func(ctx context.Context) (versions.List, error) {
		ctx, cancel := context.WithTimeout(ctx, versionListTTL)
		defer cancel()
		return c.listVersions(ctx, provider, sources)
	})
	if _, isTransient := errors.AsType[*transientError](err); isTransient && newestVersion != versions.Unspecified {
		return newestVersion, nil
	}
	if err != nil {
		return versions.Version{}, err
	}
	if newestVersion = availableVersions.NewestInSet(allowedVersions); newestVersion == versions.Unspecified {
		return newestVersion, fmt.Errorf("no release meets the constraints %q", constraints)
	}
	return newestVersion, nil
}

func (c *Cache) listVersions(ctx context.Context, provider address, sources []source) (versions.List, error) {
	var availableVersions versions.List
	for _, source := range sources {
		names, err := source.listVersions(ctx, provider)
		if err != nil && !errors.Is(err, errNotFound) {
			return nil, err
		}
		for _, name := range names {
			if version, err := parseVersion(name); err == nil {
				availableVersions = append(availableVersions, version)
			}
		}
	}
	if len(availableVersions) == 0 {
		return nil, errors.New("no registry or mirror has it: check its source address in required_providers")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.versionCache[provider] = versionList{versions: availableVersions, fetchedAt: time.Now()}
	return availableVersions, nil
}

func parseVersion(text string) (versions.Version, error) {
	if !hasIntegerOverflow(text) && !strings.ContainsAny(text, `/\`) {
		if version, err := versions.ParseVersion(text); err == nil {
			return version, nil
		}
	}
	return versions.Version{}, fmt.Errorf("%q is not a version", text)
}

func parseConstraints(text string) (versions.Set, error) {
	if text == "" {
		return versions.Released, nil
	}
	if hasIntegerOverflow(text) {
		return versions.None, fmt.Errorf("version constraint %q: a number is too large", text)
	}
	allowedVersions, err := versions.MeetingConstraintsStringRuby(text)
	if err != nil {
		return versions.None, fmt.Errorf("version constraint %q: %w", text, err)
	}
	return allowedVersions, nil
}

// hasIntegerOverflow reports whether text contains a number above 64 bits, on which the versions library panics.
func hasIntegerOverflow(text string) bool {
	for number := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		if _, err := strconv.ParseUint(number, 10, 64); err != nil {
			return true
		}
	}
	return false
}
