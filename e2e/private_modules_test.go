package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

func TestPrivateModules_ExposeNoTokenToRun(t *testing.T) {
	t.Parallel()
	t.Run("read-only App token", func(t *testing.T) {
		t.Parallel()
		forge := testenv.StartGitHub(t, fakegithub.Options{App: true})
		listTokens := func() (tokens []string) {
			forge.WithLock(func() { tokens = slices.Collect(maps.Keys(forge.Tokens)) })
			return tokens
		}
		testPrivateModules(t, forge, nil, "x-access-token", listTokens)
		assert.True(t, slices.ContainsFunc(listTokens(), func(token string) bool {
			return forge.GetTokenPermissions(token)["contents"] == "read" && forge.GetTokenPermissions(token)["statuses"] == ""
		}), "no read-only token was created")
	})
	t.Run("dedicated module token", func(t *testing.T) {
		t.Parallel()
		forge := testenv.StartGitLab(t, fakegitlab.Options{SubPath: "/code"})
		testPrivateModules(t, forge, []string{"TERRACE_GITLAB_MODULE_TOKEN=" + forge.Token(forgetest.Reader)}, "oauth2",
			func() []string { return []string{forge.Token(forgetest.Bot), forge.Token(forgetest.Reader)} })
	})
	t.Run("bot token is not used", func(t *testing.T) {
		t.Parallel()
		env := testenv.New(t, testenv.Options{Forge: testenv.StartGitLab(t, fakegitlab.Options{}), Omit: []string{"live"}})
		files := env.NewRootModule(dnsRoot, dnsRoot, "first")
		files[dnsRoot+"/label.tf"] = formatLabelModuleCall(createPrivateModuleRepo(t, env))
		assert.Contains(t, env.OpenPullRequest(files).WaitForPlanStatus(vcs.Failure), "Plan failed")
	})
}

// createPrivateModuleRepo creates a private repository with the generated modules, and returns its source address.
func createPrivateModuleRepo(t *testing.T, env *testenv.Env) string {
	t.Helper()
	repo, err := env.Forge.CreateRepo(t.Context(), forgetest.RepoSpec{Files: env.SelectFiles("modules")})
	require.NoError(t, err)
	return fmt.Sprintf("git::%s/%s.git", env.Forge.URL(), repo.Name)
}

func formatLabelModuleCall(address string) string {
	return fmt.Sprintf("module \"label\" {\n  source = \"%s//modules/label?ref=main\"\n  parts = [\"private\", \"label\"]\n}\n", address) +
		"output \"label\" { value = module.label.name }\n"
}

func testPrivateModules(t *testing.T, forge forgetest.Forge, env []string, gitUser string, listTokens func() []string) {
	t.Helper()
	// A hook captures the run's environment, and a wrapper captures git's arguments, bypassing log masking.
	captureDir := t.TempDir()
	gitPath, err := exec.LookPath("git")
	require.NoError(t, err)
	wrapper := fmt.Sprintf("#!/bin/sh\necho \"$@\" >> '%s/arguments'\nexec '%s' \"$@\"\n", captureDir, gitPath)
	require.NoError(t, os.WriteFile(filepath.Join(captureDir, "git"), []byte(wrapper), 0o700))
	env = append(env, "TERRACE_SANDBOX_WRITABLE="+captureDir, "PATH="+captureDir+":"+os.Getenv("PATH"))
	e := testenv.New(t, testenv.Options{Forge: forge, Omit: []string{"live"}, Env: env})
	address := createPrivateModuleRepo(t, e)
	files := e.EditFile(getConfigPath(network), `"${get_repo_root()}/modules//network"`, fmt.Sprintf(`"%s//modules/network?ref=main"
  before_hook "keep" {
    commands = ["plan", "apply"]
    execute  = ["sh", "-c", "(env; git config --list) >> '%s/given'"]
  }`, address, captureDir))
	files["live/env1/env.hcl"], files[network+"/label.tf"] = e.Files["live/env1/env.hcl"], formatLabelModuleCall(address)

	pr := e.OpenPullRequest(files)
	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()
	assert.Equal(t, "private-label", e.GetOutput(network, "label"))
	require.FileExists(t, filepath.Join(captureDir, "given"))
	require.FileExists(t, filepath.Join(captureDir, "arguments"))

	assertNoToken := func(location string, text []byte) {
		for _, token := range listTokens() {
			basicAuth := base64.StdEncoding.EncodeToString([]byte(gitUser + ":" + token))
			assert.False(t, bytes.Contains(text, []byte(token)) || bytes.Contains(text, []byte(basicAuth)), "a token is in %s", location)
		}
	}
	assertNoToken("the log", []byte(e.Server.ReadLog()))
	assertNoToken("a comment", fmt.Append(nil, pr.GetComment(), pr.ListReplies()))
	for _, dir := range []string{e.DataDir, captureDir} {
		require.NoError(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
			// A run's directory may be removed concurrently.
			if entry != nil && entry.Type().IsRegular() {
				text, _ := os.ReadFile(name)
				assertNoToken(name, text)
			}
			return nil
		}))
	}
}
