package main

import (
	"cmp"
	"context"
	"os"
	"strings"

	"terrace/internal/setup"
	"terrace/vcs/github"
)

type setupCommand struct {
	GitHub setupGitHubCommand `cmd:"" name:"github" help:"Create the GitHub App that Terrace acts as, and print its settings."`
}

type setupGitHubCommand struct {
	PublicURL string `required:"" env:"TERRACE_PUBLIC_URL" help:"Public URL of the server, such as https://terrace.example.com."`
	Org       string `help:"Organization that owns the App and its repositories. The default is your personal account."`
	Name      string `help:"The App's name, which must be unique on the GitHub instance. You can change it in the browser."`
	GitHubURL string `name:"github-url" env:"TERRACE_GITHUB_URL" default:"https://github.com" help:"Web URL of the GitHub instance."`
	Merge     bool   `help:"Grant the App write access to repository contents. Only automerge needs it."`
	Dir       string `default:"terrace-github-app" help:"New directory for the App's secrets."`
	Listen    string `default:"127.0.0.1:0" help:"Listen address of the setup page. Set a fixed port to forward it over SSH."`
}

func (c *setupGitHubCommand) Run(ctx context.Context) error {
	name := cmp.Or(c.Name, strings.TrimSpace("Terrace "+c.Org))
	return setup.GitHubApp{
		Manifest:      github.Manifest{URL: c.GitHubURL, Org: c.Org, Name: name, PublicURL: c.PublicURL, Merge: c.Merge},
		ListenAddress: c.Listen, Dir: c.Dir, Prompts: os.Stderr, Settings: os.Stdout,
	}.Run(ctx)
}
