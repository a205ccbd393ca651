package view

import (
	"fmt"
	"net/url"

	"terrace/internal/pullrequest"
	"terrace/internal/rollout"
	"terrace/internal/unit"
)

// FormatPagePath returns the URL path of a pull request's page.
func FormatPagePath(id pullrequest.ID) string { return fmt.Sprintf("/pulls/%d", id) }

// FormatUnitPagePath returns the URL path of a unit's page within a pull request.
func FormatUnitPagePath(id pullrequest.ID, unitID unit.ID) string {
	return FormatPagePath(id) + "/unit?" + url.Values{"path": {string(unitID)}}.Encode()
}

// FormatRunPagePath returns the URL path of a run's page.
func FormatRunPagePath(id rollout.RunID) string { return fmt.Sprintf("/runs/%d", id) }

// buildURL returns the absolute URL of pagePath, or "" if the server has no public URL.
func (b builder) buildURL(pagePath string) string {
	if b.state.Server.URL == "" {
		return ""
	}
	return b.state.Server.URL + pagePath
}
