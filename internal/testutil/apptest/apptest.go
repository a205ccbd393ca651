// Package apptest wires the application layer to a real database, real git repositories and a fake GitHub, without
// workers or a runner. A test performs each background step itself. Its package must call pgtest.Main.
package apptest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/analysis"
	"terrace/internal/config/serverrules"
	"terrace/internal/encryption"
	"terrace/internal/git/mirror"
	"terrace/internal/gitid"
	"terrace/internal/pullrequest"
	"terrace/internal/reconcile"
	"terrace/internal/repository"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/internal/testutil/fakegithub"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/planner"
	"terrace/vcs"
	"terrace/vcs/github"
)

// RootModule is the content of a unit's main.tf.
const RootModule = "terraform {\n  backend \"local\" {}\n}\n"

// App is one replica, and a repository with the units app and dns.
type App struct {
	Pool       *pgxpool.Pool
	Store      *store.Store
	Service    *service.Service
	Reconciler *reconcile.Reconciler
	Resyncer   *reconcile.Resyncer
	Forge      *fakegithub.Server
	Repo       vcs.Repo
	Log        *slog.Logger

	t *testing.T
}

// PullRequest is a pull request on the forge, and its ID in the store.
type PullRequest struct {
	forgetest.PullRequest

	ID     pullrequest.ID
	Branch string
}

// New returns an App whose server rules are the YAML document rulesYAML, or the defaults if that is empty.
func New(t *testing.T, rulesYAML string) *App {
	t.Helper()
	a := &App{t: t, Pool: pgtest.NewPool(t), Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	keys, err := encryption.Parse("the-key-of-the-application-tests")
	require.NoError(t, err)
	a.Store, err = store.Open(t.Context(), a.Pool, keys, pullrequest.ServerInfo{CommandPrefix: "terrace"})
	require.NoError(t, err)

	a.Forge, err = fakegithub.Start(fakegithub.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, a.Forge.Close()) })
	a.Repo, err = a.Forge.CreateRepo(t.Context(), forgetest.RepoSpec{
		Files: forgetest.Files{"app/main.tf": RootModule, "dns/main.tf": RootModule},
	})
	require.NoError(t, err)
	client, err := github.New(github.Config{URL: a.Forge.URL(), Token: a.Forge.Token(forgetest.Bot), WebhookSecret: forgetest.WebhookSecret})
	require.NoError(t, err)

	forges, serverRules := vcs.Forges{vcs.GitHub: client}, loadRules(t, rulesYAML)
	repositories := &repository.Opener{
		Forges: forges, Mirrors: mirror.New(t.TempDir()), IsAllowed: func(string, string) bool { return true }, Log: a.Log,
	}
	a.Service = service.New(a.Store, forges, a.Log)
	a.Reconciler = &reconcile.Reconciler{
		Store: a.Store, Service: a.Service, Repositories: repositories,
		Analyzer: analysis.NewAnalyzer(planner.New(planner.Options{}), serverRules, a.Store.Locks),
	}
	a.Resyncer = &reconcile.Resyncer{Store: a.Store, Repositories: repositories, Rules: serverRules, Interval: time.Hour, Log: a.Log}
	return a
}

func loadRules(t *testing.T, rulesYAML string) *serverrules.Config {
	t.Helper()
	var path string
	if rulesYAML != "" {
		path = filepath.Join(t.TempDir(), "rules.yaml")
		require.NoError(t, os.WriteFile(path, []byte(rulesYAML), 0o600))
	}
	serverRules, err := serverrules.Load(path)
	require.NoError(t, err)
	return serverRules
}

// ChangeUnits returns files that give each of dirs new content.
func ChangeUnits(dirs ...string) forgetest.Files {
	files := forgetest.Files{}
	for _, dir := range dirs {
		files[dir+"/main.tf"] = fmt.Sprintf("%soutput \"version\" { value = %q }\n", RootModule, forgetest.GenerateName("v"))
	}
	return files
}

// Push commits files to branch. No event is delivered.
func (a *App) Push(branch string, files forgetest.Files) gitid.Commit {
	a.t.Helper()
	commit, err := a.Forge.PushCommit(a.t.Context(), a.Repo, forgetest.Change{Branch: branch, Files: files})
	require.NoError(a.t, err)
	return commit
}

// OpenPullRequest opens a pull request that commits files, delivers its event and reconciles it.
func (a *App) OpenPullRequest(files forgetest.Files) PullRequest {
	a.t.Helper()
	ctx, branch := a.t.Context(), forgetest.GenerateName("branch")
	a.Push(branch, files)
	opened, err := a.Forge.OpenPullRequest(ctx, a.Repo, forgetest.PullRequestSpec{Branch: branch})
	require.NoError(a.t, err)
	a.deliverEvent(vcs.Event{Kind: vcs.PullRequestChanged, Number: opened.Number})
	pr := PullRequest{PullRequest: opened, ID: a.EnsurePullRequest(opened.Number), Branch: branch}
	a.Reconcile(pr.ID)
	return pr
}

// EnsurePullRequest returns the ID of the pull request with number, or of the drift check.
func (a *App) EnsurePullRequest(number int) pullrequest.ID {
	a.t.Helper()
	const firstRepoKey = 1
	id, err := a.Store.PullRequests.Ensure(a.t.Context(), firstRepoKey, number)
	require.NoError(a.t, err)
	return id
}

// PostComment posts body on pr as author, and delivers its event.
func (a *App) PostComment(pr PullRequest, author forgetest.User, body string) {
	a.t.Helper()
	id, err := a.Forge.CreateComment(a.t.Context(), pr.PullRequest, author, body)
	require.NoError(a.t, err)
	a.DeliverComment(pr, vcs.Comment{ID: id, Author: a.Forge.Account(author), Body: body})
}

// DeliverComment delivers the event of comment, whether or not pr has it.
func (a *App) DeliverComment(pr PullRequest, comment vcs.Comment) {
	a.t.Helper()
	a.deliverEvent(vcs.Event{Kind: vcs.Commented, Number: pr.Number, Comment: comment})
}

func (a *App) deliverEvent(event vcs.Event) {
	a.t.Helper()
	event.Forge, event.Repo = vcs.GitHub, a.Repo
	require.NoError(a.t, a.Store.Inbox.SaveEvent(a.t.Context(), "forge.test", event))
}

// ClaimReconcile requests a reconcile of pull request id, and claims it for leaseDuration.
func (a *App) ClaimReconcile(id pullrequest.ID, leaseDuration time.Duration) *store.Task {
	a.t.Helper()
	require.NoError(a.t, a.Store.Tasks.Enqueue(a.t.Context(), store.TaskReconcile, id))
	task, err := a.Store.Tasks.Claim(a.t.Context(), store.TaskReconcile, id, leaseDuration)
	require.NoError(a.t, err)
	require.NotNil(a.t, task)
	return task
}

// Reconcile reconciles pull request id, and returns its new state.
func (a *App) Reconcile(id pullrequest.ID) *pullrequest.State {
	a.t.Helper()
	task := a.ClaimReconcile(id, time.Hour)
	require.NoError(a.t, a.Reconciler.Reconcile(a.t.Context(), task))
	require.NoError(a.t, a.Store.Tasks.Finish(a.t.Context(), task))
	return a.LoadState(id)
}

// LoadState returns the stored state of pull request id.
func (a *App) LoadState(id pullrequest.ID) *pullrequest.State {
	a.t.Helper()
	state, err := a.Store.PullRequests.Load(a.t.Context(), id)
	require.NoError(a.t, err)
	return state
}

// ListDueReconciles returns the numbers of the pull requests that have a pending reconcile, in ascending order.
func (a *App) ListDueReconciles() []int {
	a.t.Helper()
	rows, _ := a.Pool.Query(a.t.Context(),
		"SELECT number FROM chores JOIN pulls ON id = pull_id WHERE kind = 'reconcile' AND due_at IS NOT NULL ORDER BY number")
	numbers, err := pgx.CollectRows(rows, pgx.RowTo[int])
	require.NoError(a.t, err)
	return numbers
}

// ExecSQL executes statement, typically to move a timestamp instead of waiting.
func (a *App) ExecSQL(statement string, args ...any) {
	a.t.Helper()
	_, err := a.Pool.Exec(a.t.Context(), statement, args...)
	require.NoError(a.t, err)
}
