package github

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"terrace/vcs"
	"terrace/vcs/internal/adapt"
)

// appGrants contains the permissions and events that an App requests, or that an installation has accepted.
type appGrants struct {
	Permissions map[string]string
	Events      []string
}

// getRequiredGrants returns the minimum grants that Terrace needs. Merging also needs write access to contents.
func getRequiredGrants() appGrants {
	return appGrants{
		Permissions: map[string]string{
			"checks": "read", "contents": "read", "issues": "write", "members": "read",
			"merge_queues": "read", "metadata": "read", "pull_requests": "write", "statuses": "write",
		},
		Events: slices.Sorted(maps.Keys(handledActions)),
	}
}

// getInstallationGrants returns the events of installation, and its level of each required permission.
func getInstallationGrants(installation *gh.Installation) appGrants {
	permissions := installation.GetPermissions()
	return appGrants{
		Permissions: map[string]string{
			"checks": permissions.GetChecks(), "contents": permissions.GetContents(),
			"issues": permissions.GetIssues(), "members": permissions.GetMembers(),
			"merge_queues": permissions.GetMergeQueues(), "metadata": permissions.GetMetadata(), "pull_requests": permissions.GetPullRequests(),
			"statuses": permissions.GetStatuses(),
		},
		Events: installation.Events,
	}
}

// formatMissing returns a comma-separated list of the requiredGrants that g does not include.
func (g appGrants) formatMissing(requiredGrants appGrants) string {
	var missingGrants []string
	for _, name := range slices.Sorted(maps.Keys(requiredGrants.Permissions)) {
		if grantedLevel := g.Permissions[name]; grantedLevel != requiredGrants.Permissions[name] && grantedLevel != "write" {
			missingGrants = append(missingGrants, fmt.Sprintf("permission %s: %s", name, requiredGrants.Permissions[name]))
		}
	}
	for _, event := range requiredGrants.Events {
		if !slices.Contains(g.Events, event) {
			missingGrants = append(missingGrants, "event "+event)
		}
	}
	return strings.Join(missingGrants, ", ")
}

// CheckCredentials implements vcs.Accounts.
func (f *Forge) CheckCredentials(ctx context.Context) ([]vcs.Finding, error) {
	if f.app != nil {
		return f.checkApp(ctx)
	}
	const tokenFix = "Create a classic bot token with the scopes repo and read:org."
	currentUser, resp, err := f.newRepoClient(vcs.Repo{}).Users.Get(ctx, "")
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	repos, err := listAll(func(page gh.ListOptions) ([]*gh.Repository, *gh.Response, error) {
		options := &gh.RepositoryListByAuthenticatedUserOptions{ListOptions: page}
		return f.newRepoClient(vcs.Repo{}).Repositories.ListByAuthenticatedUser(ctx, options)
	})
	if err != nil {
		return adapt.ConvertErrorToFindings(err, tokenFix)
	}
	var readOnlyRepos []string
	for _, repo := range repos {
		if !repo.GetPermissions().GetPush() {
			readOnlyRepos = append(readOnlyRepos, repo.GetFullName())
		}
	}
	findings := adapt.BuildAccessFindings(toUser(currentUser), len(repos), readOnlyRepos, "a writer")
	// Only a classic token reports its scopes.
	if header := resp.Header.Values("X-OAuth-Scopes"); len(header) > 0 {
		scopes := strings.Split(strings.ReplaceAll(header[0], " ", ""), ",")
		hasOrgScope := slices.ContainsFunc(scopes, func(scope string) bool { return strings.HasSuffix(scope, ":org") })
		if !slices.Contains(scopes, "repo") || !hasOrgScope {
			findings = append(findings, vcs.Finding{Text: fmt.Sprintf("The token's scopes are %q.", header[0]), Fix: tokenFix})
		}
	}
	return findings, nil
}

func (f *Forge) checkApp(ctx context.Context) ([]vcs.Finding, error) {
	installations, err := f.app.listInstallations(ctx)
	if err != nil {
		return adapt.ConvertErrorToFindings(err, "Check the App ID, that the private key belongs to that App, and the system clock.")
	}
	findings := []vcs.Finding{{Text: fmt.Sprintf("Signed in as App %d. Installations: %d.", f.config.AppID, len(installations))}}
	if len(installations) == 0 {
		findings[0].Fix = "Install the App on the repositories that Terrace should manage."
	}
	for _, installation := range installations {
		requiredGrants := getRequiredGrants()
		if installation.GetTargetType() == "User" {
			delete(requiredGrants.Permissions, "members")
		}
		if missingGrants := getInstallationGrants(installation).formatMissing(requiredGrants); missingGrants != "" {
			findings = append(findings, vcs.Finding{
				Text: "An installation lacks " + missingGrants + ".",
				Fix:  "Add them in the App's settings, then accept the change at " + installation.GetHTMLURL(),
			})
		}
		if installation.SuspendedAt != nil {
			findings = append(findings, vcs.Finding{Text: "An installation is suspended.", Fix: "Unsuspend it at " + installation.GetHTMLURL()})
		}
	}
	return findings, nil
}
