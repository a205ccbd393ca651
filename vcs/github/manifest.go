package github

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"terrace/vcs/internal/adapt"
)

// Manifest describes the App that Terrace needs, for GitHub's manifest flow.
type Manifest struct {
	// URL is the base URL of the web UI. It defaults to https://github.com.
	URL string
	// Org owns the App. If it is empty, the registering user does.
	Org  string
	Name string
	// PublicURL is Terrace's external URL, and SignInURL its OAuth callback URL.
	PublicURL, SignInURL string
	// Merge lets the App merge pull requests, which requires write access to contents.
	Merge bool
}

// Form is the HTML form that a browser posts to GitHub to register the App.
type Form struct {
	Action, Manifest string
}

// BuildForm returns the registration form. GitHub redirects to redirectURL with state and a code for ExchangeCode.
func (m Manifest) BuildForm(redirectURL, state string) (Form, error) {
	urls, err := newEndpoints(m.URL, nil)
	if err != nil {
		return Form{}, err
	}
	grants, ownerURL := getRequiredGrants(), urls.info.URL
	if m.Merge {
		grants.Permissions["contents"] = "write"
	}
	if m.Org != "" {
		ownerURL += "/organizations/" + url.PathEscape(m.Org)
	}
	manifest, err := json.Marshal(map[string]any{
		"name": m.Name, "url": m.PublicURL, "public": false,
		"description":         "Plans and applies Terragrunt from pull requests.",
		"hook_attributes":     map[string]any{"url": m.PublicURL + "/webhooks/github", "active": true},
		"redirect_url":        redirectURL,
		"callback_urls":       []string{m.SignInURL},
		"default_permissions": grants.Permissions,
		"default_events":      grants.Events,
	})
	if err != nil {
		return Form{}, fmt.Errorf("encode the manifest: %w", err)
	}
	return Form{Action: ownerURL + "/settings/apps/new?state=" + url.QueryEscape(state), Manifest: string(manifest)}, nil
}

// App is a newly registered App. GitHub returns its secrets only once.
type App struct {
	ID            int64
	URL           string
	Key           string
	WebhookSecret string
	ClientID      string
	ClientSecret  string
}

// ExchangeCode exchanges the code from GitHub's redirect for the App's credentials.
func (m Manifest) ExchangeCode(ctx context.Context, code string) (App, error) {
	urls, err := newEndpoints(m.URL, nil)
	if err != nil {
		return App{}, err
	}
	appConfig, _, err := urls.newClient(urls.transport).Apps.CompleteAppManifest(ctx, url.PathEscape(code))
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // The URL contains the code, which may still be exchangeable for the App's key.
	}
	return App{
		ID: appConfig.GetID(), URL: appConfig.GetHTMLURL(), Key: appConfig.GetPEM(),
		WebhookSecret: appConfig.GetWebhookSecret(), ClientID: appConfig.GetClientID(), ClientSecret: appConfig.GetClientSecret(),
	}, adapt.WrapError("get the new App's settings", err)
}
