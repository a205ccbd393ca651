package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/giteatest"
	"terrace/internal/testutil/servertest"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/runner/sandbox"
	"terrace/vcs"
)

// environment holds the demo's servers. All their data is in the temporary directory dir.
type environment struct {
	out       io.Writer
	stepCount int

	dir     string
	backend *testrepo.Backend
	gitea   *giteatest.Server
	server  *servertest.Server
	repo    vcs.Repo
	files   forgetest.Files
}

func (e *environment) printStep(text string) {
	e.stepCount++
	fmt.Fprintf(e.out, "\n%d. %s\n", e.stepCount, text)
}

func (e *environment) printDetailf(format string, args ...any) {
	fmt.Fprintf(e.out, "   %s\n", fmt.Sprintf(format, args...))
}

func (e *environment) start(ctx context.Context) (err error) {
	e.printStep("Build Terrace, and start it with Gitea and a state backend.")
	if e.dir, err = os.MkdirTemp("", "terrace-demo"); err != nil {
		return err
	}
	e.backend = testrepo.NewBackend()
	if e.gitea, err = giteatest.Start(ctx); err != nil {
		return err
	}
	if err := e.startTerrace(ctx); err != nil {
		return err
	}
	e.printDetailf("Gitea is at %s. Terrace is at %s, with an embedded PostgreSQL.", e.gitea.URL(), e.server.URL())

	e.files = testrepo.GenerateFiles(testrepo.Options{State: e.backend.URL, Apps: 2})
	e.files["modules/database/backups.tf"] = `resource "terraform_data" "backups" {
  input = { bucket = "backups-${substr(sha1(var.network_id), 0, 8)}", network = var.network_id }
}
`
	modules := maps.Clone(e.files)
	maps.DeleteFunc(modules, func(name, _ string) bool { return strings.HasPrefix(name, "live/") })
	e.repo, err = e.gitea.CreateRepo(ctx, forgetest.RepoSpec{Name: "live", Files: modules, WebhookURL: e.server.URL() + "/webhooks/gitea"})
	return err
}

func (e *environment) startTerrace(ctx context.Context) error {
	binary, err := testtools.BuildPackage(ctx, "./cmd/terrace", false)
	if err != nil {
		return err
	}
	address, err := servertest.FindFreeAddress()
	if err != nil {
		return err
	}
	app, err := e.gitea.CreateOAuthApp(ctx, "http://"+address+"/auth/gitea/callback")
	if err != nil {
		return err
	}
	cliConfig, err := testtools.WriteCLIConfig(e.dir)
	if err != nil {
		return err
	}
	env := append(e.gitea.Env(),
		"TERRACE_DATA_DIR="+filepath.Join(e.dir, "data"), "TERRACE_REPO_ALLOWLIST=*/"+forgetest.Org+"/*", "TERRACE_PUBLIC_URL=http://"+address,
		"TERRACE_GITEA_OAUTH_CLIENT_ID="+app.ClientID, "TERRACE_GITEA_OAUTH_CLIENT_SECRET="+app.ClientSecret, "TF_CLI_CONFIG_FILE="+cliConfig,
	)
	if sandbox.CheckAvailable() != nil {
		e.printDetailf("This %s machine has no Landlock, so the demo disables the sandbox.", runtime.GOOS)
		env = append(env, "TERRACE_SANDBOX=off")
	}
	e.server, err = servertest.Start(ctx, servertest.Options{
		Command: []string{binary}, Address: address, Env: env, LogFile: filepath.Join(e.dir, "terrace.log"),
	})
	return err
}

func (e *environment) close(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if e.server != nil {
		err = e.server.Stop(ctx)
	}
	if e.gitea != nil {
		err = errors.Join(err, e.gitea.Close())
	}
	if e.backend != nil {
		e.backend.Close()
	}
	return errors.Join(err, os.RemoveAll(e.dir))
}
