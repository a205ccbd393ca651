package conformance

import (
	"context"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/fakegitlab"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/giteatest"
	"terrace/vcs"
	"terrace/vcs/gitea"
	"terrace/vcs/github"
	"terrace/vcs/gitlab"
)

// forgeFactory starts a test forge, and returns it with an adapter for it.
type forgeFactory func(t *testing.T) (forgetest.Forge, vcs.Forge)

// A page size of 2 makes every list span several pages.
var forgeFactories = map[string]forgeFactory{
	"gitea":        startGitea,
	"github app":   newGitHubFactory(fakegithub.Options{App: true, MaxPageSize: 2}),
	"github token": newGitHubFactory(fakegithub.Options{}),
	"gitlab":       newGitLabFactory(fakegitlab.Options{SubPath: "/code/gitlab", MaxPageSize: 2}),
}

var (
	runningGitea   *giteatest.Server
	getSharedGitea = sync.OnceValues(func() (server *giteatest.Server, err error) {
		runningGitea, err = giteatest.Start(context.Background())
		return runningGitea, err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if runningGitea != nil {
		runningGitea.Close()
	}
	os.Exit(code)
}

func startGitea(t *testing.T) (forgetest.Forge, vcs.Forge) {
	t.Helper()
	server, err := getSharedGitea()
	require.NoError(t, err)
	forge, err := gitea.New(gitea.Config{URL: server.URL(), Token: server.Token(forgetest.Bot), WebhookSecret: forgetest.WebhookSecret})
	require.NoError(t, err)
	return server, forge
}

func newGitHubFactory(options fakegithub.Options) forgeFactory {
	return func(t *testing.T) (forgetest.Forge, vcs.Forge) {
		t.Helper()
		server := must(fakegithub.Start(options))(t)
		t.Cleanup(func() { assert.NoError(t, server.Close()) })
		config := github.Config{URL: server.URL(), Token: server.Token(forgetest.Bot), WebhookSecret: forgetest.WebhookSecret}
		if options.App {
			config.Token, config.AppID, config.AppKey = "", fakegithub.AppID, server.AppKey()
		}
		return server, must(github.New(config))(t)
	}
}

func newGitLabFactory(options fakegitlab.Options) forgeFactory {
	return func(t *testing.T) (forgetest.Forge, vcs.Forge) {
		t.Helper()
		server := must(fakegitlab.Start(options))(t)
		t.Cleanup(func() { assert.NoError(t, server.Close()) })
		return server, must(gitlab.New(gitlab.Config{URL: server.URL(), Token: server.Token(forgetest.Bot), WebhookSecret: forgetest.WebhookSecret}))(t)
	}
}
