package server

import (
	"fmt"
	"net/http"

	"terrace/internal/config"
	"terrace/vcs"
	"terrace/vcs/gitea"
	"terrace/vcs/github"
	"terrace/vcs/gitlab"
)

// NewForges returns a client for each enabled forge. wrapTransport wraps each client's HTTP transport.
func NewForges(settings *config.Server, wrapTransport func(vcs.Kind, http.RoundTripper) http.RoundTripper) (vcs.Forges, error) {
	forges := vcs.Forges{}
	for _, forgeConfig := range settings.ListEnabledForges() {
		transport := wrapTransport(forgeConfig.Kind, http.DefaultTransport)
		var err error
		switch forgeConfig.Kind {
		case vcs.GitHub:
			forges[forgeConfig.Kind], err = github.New(github.Config{
				URL: forgeConfig.URL, Token: forgeConfig.Token, AppID: settings.GitHubApp.ID, AppKey: settings.GitHubApp.Key,
				WebhookSecret: forgeConfig.WebhookSecret, ModuleToken: forgeConfig.ModuleToken, Transport: transport,
			})
		case vcs.GitLab:
			forges[forgeConfig.Kind], err = gitlab.New(gitlab.Config{
				URL: forgeConfig.URL, Token: forgeConfig.Token, WebhookSecret: forgeConfig.WebhookSecret, ModuleToken: forgeConfig.ModuleToken,
				Transport: transport,
			})
		case vcs.Gitea:
			forges[forgeConfig.Kind], err = gitea.New(gitea.Config{
				URL: forgeConfig.URL, Token: forgeConfig.Token, WebhookSecret: forgeConfig.WebhookSecret, ModuleToken: forgeConfig.ModuleToken,
				Transport: transport,
			})
		}
		if err != nil {
			return nil, fmt.Errorf("configure %s: %w", forgeConfig.Kind, err)
		}
	}
	return forges, nil
}
