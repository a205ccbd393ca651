// Package testenv is the environment of the end-to-end tests: a forge with a repository, a state backend, a database
// and the real server, with helpers for pull requests.
package testenv

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/giteatest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/servertest"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/vcs"
)

// timeout only turns a hang into a test failure.
const timeout = 4 * time.Minute

// EncryptionKey is the encryption key of the test servers.
const EncryptionKey = "the-key-of-the-end-to-end-stories"

var sharedGitea struct {
	once   sync.Once
	server *giteatest.Server
	err    error
}

// Main runs a package's tests, which share one Gitea and one PostgreSQL server.
func Main(m *testing.M) {
	code := pgtest.Run(m)
	if sharedGitea.server != nil {
		if err := sharedGitea.server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// GetGitea returns the shared Gitea server, starting it on first use.
func GetGitea(tb testing.TB) *giteatest.Server {
	tb.Helper()
	sharedGitea.once.Do(func() { sharedGitea.server, sharedGitea.err = giteatest.Start(context.Background()) })
	require.NoError(tb, sharedGitea.err)
	return sharedGitea.server
}

// Options configures an Env. The zero value is a Gitea repository with one environment of two units, neither applied.
type Options struct {
	Forge forgetest.Forge
	// Repo configures the generated repository. New sets its State.
	Repo testrepo.Options
	// Files are added to the generated files. Omit lists directories to exclude from the default branch.
	Files forgetest.Files
	Omit  []string
	// Rules is the text of the server's rules file.
	Rules string
	// Env is added to the server's environment.
	Env []string
	// DatabaseURL defaults to a new database. With EmbeddedDatabase, the server runs its own.
	DatabaseURL      string
	EmbeddedDatabase bool
	// Command starts the server. It defaults to the terrace binary, with the race detector if the test has it.
	Command []string
}

// Env is a repository and the server that serves it.
type Env struct {
	TB      testing.TB
	Forge   forgetest.Forge
	Repo    vcs.Repo
	Backend *testrepo.Backend
	Server  *servertest.Server
	// Files contains all generated files, including omitted ones.
	Files forgetest.Files
	// DataDir contains a hidden directory and a space, neither of which may affect behavior.
	DataDir     string
	DatabaseURL string
}

// New creates an Env that is cleaned up when the test ends.
func New(tb testing.TB, options Options) *Env {
	tb.Helper()
	e := &Env{TB: tb, Forge: options.Forge, Backend: testrepo.NewBackend(), DatabaseURL: options.DatabaseURL}
	if e.Forge == nil {
		e.Forge = GetGitea(tb)
	}
	if e.DatabaseURL == "" && !options.EmbeddedDatabase {
		e.DatabaseURL = pgtest.NewDatabase(tb)
	}
	e.DataDir = filepath.Join(tb.TempDir(), ".bot", "a__b c", "data")
	e.Server = e.StartServer(e.buildServerOptions(options))
	// This cleanup runs before the server stops, which would otherwise wait for a blocked write.
	tb.Cleanup(e.Backend.Close)

	options.Repo.State = e.Backend.URL
	e.Files = testrepo.GenerateFiles(options.Repo)
	maps.Copy(e.Files, options.Files)
	files := maps.Clone(e.Files)
	maps.DeleteFunc(files, func(name, _ string) bool { return isUnderAny(name, options.Omit) })
	var err error
	e.Repo, err = e.Forge.CreateRepo(tb.Context(), forgetest.RepoSpec{Files: files, WebhookURL: e.Server.URL() + "/webhooks/" + string(e.Forge.Kind())})
	require.NoError(tb, err)
	return e
}

func (e *Env) buildServerOptions(options Options) servertest.Options {
	dir := e.TB.TempDir()
	address, err := servertest.FindFreeAddress()
	require.NoError(e.TB, err)
	cliConfig, err := testtools.WriteCLIConfig(dir)
	require.NoError(e.TB, err)
	env := []string{
		"TERRACE_DATA_DIR=" + e.DataDir, "TERRACE_REPO_ALLOWLIST=*/" + forgetest.Org + "/*", "TERRACE_PUBLIC_URL=http://" + address,
		"TF_CLI_CONFIG_FILE=" + cliConfig, "GORACE=halt_on_error=1 atexit_sleep_ms=0",
	}
	if e.DatabaseURL != "" {
		env = append(env, "TERRACE_DATABASE_URL="+e.DatabaseURL, "TERRACE_ENCRYPTION_KEY="+EncryptionKey)
	}
	if options.Rules != "" {
		file := filepath.Join(dir, "rules.yaml")
		require.NoError(e.TB, os.WriteFile(file, []byte(options.Rules), 0o600))
		env = append(env, "TERRACE_RULES_FILE="+file)
	}
	command := options.Command
	if len(command) == 0 {
		command = []string{testtools.BuildTerraceRace(e.TB)}
	}
	return servertest.Options{
		Command: command, Address: address, LogFile: filepath.Join(dir, "server.log"), Env: slices.Concat(e.Forge.Env(), env, options.Env),
	}
}

// StartServer starts a server that is stopped when the test ends.
func (e *Env) StartServer(options servertest.Options) *servertest.Server {
	e.TB.Helper()
	ctx, cancel := context.WithTimeout(e.TB.Context(), timeout)
	defer cancel()
	server, err := servertest.Start(ctx, options)
	require.NoError(e.TB, err)
	e.TB.Cleanup(func() {
		select {
		case <-server.Exited():
		default:
			ctx, cancel := context.WithTimeout(context.Background(), timeout)
			defer cancel()
			if err := server.Stop(ctx); err != nil {
				e.TB.Errorf("stop the server: %v", err)
			}
		}
		if log := server.ReadLog(); e.TB.Failed() || strings.Contains(log, "DATA RACE") {
			e.TB.Errorf("the server's log:\n%s", log)
		}
	})
	return server
}

// SelectFiles returns the generated files under dirs, for a pull request that adds them.
func (e *Env) SelectFiles(dirs ...string) forgetest.Files {
	files := maps.Clone(e.Files)
	maps.DeleteFunc(files, func(name, _ string) bool { return !isUnderAny(name, dirs) })
	return files
}

func isUnderAny(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
}

// EditFile returns the generated file name with the first occurrence of original replaced.
func (e *Env) EditFile(name, original, replacement string) forgetest.Files {
	e.TB.Helper()
	require.Contains(e.TB, e.Files[name], original, "in %s", name)
	return forgetest.Files{name: strings.Replace(e.Files[name], original, replacement, 1)}
}

// PushMain commits files directly to the default branch.
func (e *Env) PushMain(files forgetest.Files) {
	e.TB.Helper()
	_, err := e.Forge.PushCommit(e.TB.Context(), e.Repo, forgetest.Change{Files: files})
	require.NoError(e.TB, err)
}

// WaitUntil polls condition until it returns true. On timeout it fails the test with description and the condition's
// second result.
func (e *Env) WaitUntil(description string, condition func() (bool, string)) {
	e.TB.Helper()
	deadline := time.Now().Add(timeout)
	for {
		done, details := condition()
		if done {
			return
		}
		if time.Now().After(deadline) {
			e.TB.Fatalf("timed out waiting for %s:\n%s", description, details)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
