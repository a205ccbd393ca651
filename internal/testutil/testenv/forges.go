package testenv

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testrepo"
)

// StartGitHub starts a fake GitHub, which fails the test on a request that the real API would reject.
func StartGitHub(tb testing.TB, options fakegithub.Options) *fakegithub.Server {
	tb.Helper()
	forge, err := fakegithub.Start(options)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, forge.Close()) })
	return forge
}

// StartGitLab starts a fake GitLab, which fails the test on a request that the real API would reject.
func StartGitLab(tb testing.TB, options fakegitlab.Options) *fakegitlab.Server {
	tb.Helper()
	forge, err := fakegitlab.Start(options)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, forge.Close()) })
	return forge
}

// AddRepo creates another repository for the same server, which must be configured for forge. The repository has its
// own state backend, and the generated modules, root.hcl and tags.yaml.
func (e *Env) AddRepo(forge forgetest.Forge, name string) *Env {
	e.TB.Helper()
	clone := *e
	clone.Forge, clone.Backend = forge, testrepo.NewBackend()
	e.TB.Cleanup(clone.Backend.Close)
	clone.Files = testrepo.GenerateFiles(testrepo.Options{State: clone.Backend.URL})
	files := clone.SelectFiles("modules")
	for _, name := range []string{"root.hcl", "tags.yaml"} {
		files[name] = clone.Files[name]
	}
	var err error
	clone.Repo, err = forge.CreateRepo(e.TB.Context(), forgetest.RepoSpec{
		Name: name, Files: files, WebhookURL: e.Server.URL() + "/webhooks/" + string(forge.Kind()),
	})
	require.NoError(e.TB, err)
	return &clone
}

// NewRootModule returns a root module without Terragrunt in dir, which stores its state as stateName and outputs value.
// It is the cheapest unit to run.
func (e *Env) NewRootModule(dir, stateName, value string) forgetest.Files {
	return forgetest.Files{dir + "/main.tf": `terraform {
  backend "http" {
    address = "` + e.Backend.URL + "/" + stateName + `"
  }
}

resource "terraform_data" "it" { input = "` + value + `" }

output "value" { value = terraform_data.it.input }
`}
}
