package conformance

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/gitid"
	"terrace/internal/testutil/forgetest"
	"terrace/vcs"
	"terrace/webhook"
)

const (
	timeout      = 2 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// fixture is a private repository whose deliveries go through the real webhook handler.
type fixture struct {
	t      *testing.T
	ctx    context.Context
	server forgetest.Forge
	forge  vcs.Forge
	repo   vcs.Repo

	mu     sync.Mutex
	events []vcs.Event
}

// runOnAllForges runs test on every forge.
func runOnAllForges(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Helper()
	for name, start := range forgeFactories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, start))
		})
	}
}

func newFixture(t *testing.T, start forgeFactory) *fixture {
	t.Helper()
	f := &fixture{t: t, ctx: t.Context()}
	f.server, f.forge = start(t)
	allowlist, err := webhook.ParseAllowlist([]string{"*/acme/*"})
	require.NoError(t, err)
	webhookServer := httptest.NewServer(webhook.NewHandler([]vcs.Forge{f.forge}, allowlist, f.storeEvent, slog.New(slog.DiscardHandler)))
	t.Cleanup(webhookServer.Close)
	f.repo, err = f.server.CreateRepo(f.ctx, forgetest.RepoSpec{
		Files: forgetest.Files{"README.md": "live\n"}, WebhookURL: webhookServer.URL + "/webhooks/" + string(f.server.Kind()),
	})
	require.NoError(t, err)
	return f
}

func (f *fixture) storeEvent(_ context.Context, event vcs.Event) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
	return nil
}

// waitForEvent waits for a matching event, removes it from the queue and returns it.
func (f *fixture) waitForEvent(description string, matches func(vcs.Event) bool) vcs.Event {
	f.t.Helper()
	var event vcs.Event
	require.Eventually(f.t, func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		i := slices.IndexFunc(f.events, matches)
		if i >= 0 {
			event = f.events[i]
			f.events = slices.Delete(f.events, i, i+1)
		}
		return i >= 0
	}, timeout, pollInterval, "no delivery for %s", description)
	assert.Equal(f.t, f.server.Kind(), event.Forge)
	assert.Equal(f.t, f.repo.ID, event.Repo.ID)
	assert.NotEmpty(f.t, event.DeliveryID)
	return event
}

// waitForChange requires stepErr to be nil, waits for the event for pr, and fetches the pull request that the event
// identifies.
func (f *fixture) waitForChange(pr forgetest.PullRequest, stepErr error) vcs.PullRequest {
	f.t.Helper()
	require.NoError(f.t, stepErr)
	event := f.waitForEvent("the pull request", func(e vcs.Event) bool { return e.Kind == vcs.PullRequestChanged && e.Number == pr.Number })
	return must(f.forge.GetPullRequest(f.ctx, event.Repo, event.Number))(f.t)
}

// pushCommit adds a file named after branch.
func (f *fixture) pushCommit(repo vcs.Repo, branch string) gitid.Commit {
	f.t.Helper()
	return must(f.server.PushCommit(f.ctx, repo, forgetest.Change{Branch: branch, Files: forgetest.Files{branch + ".hcl": forgetest.GenerateName("#")}}))(f.t)
}

func (f *fixture) openPullRequest(spec forgetest.PullRequestSpec) (forgetest.PullRequest, vcs.PullRequest) {
	f.t.Helper()
	if spec.Fork.ID == 0 {
		f.pushCommit(f.repo, spec.Branch)
	} else {
		f.pushCommit(spec.Fork, spec.Branch)
	}
	pr, err := f.server.OpenPullRequest(f.ctx, f.repo, spec)
	return pr, f.waitForChange(pr, err)
}

// fetchRef fetches ref with the adapter's remote URL and credentials.
func (f *fixture) fetchRef(ref string) gitid.Commit {
	f.t.Helper()
	remote := must(f.forge.GetRemote(f.ctx, f.repo))(f.t)
	assert.NotContains(f.t, remote.URL, remote.Login.Token)
	clone := forgetest.NewGitRepo(f.t.TempDir())
	clone.Env = append(clone.Env, "LOGIN="+remote.Login.User, "TOKEN="+remote.Login.Token)
	must(clone.Run(f.ctx, "init", "--bare", "--template="))(f.t)
	must(clone.Run(f.ctx, "-c", `credential.helper=!f() { echo "username=$LOGIN"; echo "password=$TOKEN"; }; f`, "fetch", remote.URL, ref))(f.t)
	return gitid.Commit(must(clone.Run(f.ctx, "rev-parse", "FETCH_HEAD"))(f.t))
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}
