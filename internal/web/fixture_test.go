package web_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"terrace/internal/encryption"
	"terrace/internal/pullrequest"
	"terrace/internal/render"
	"terrace/internal/rollout"
	"terrace/internal/rules"
	"terrace/internal/service"
	"terrace/internal/store"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/internal/view"
	"terrace/internal/web"
	"terrace/vcs"
)

const (
	operatorToken = "the-token-of-the-operator"
	headCommit    = "8b7d0e4c1f5a49d2b6e3a7c90d1f2e3b4a5c6d7e"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// fakeForge is a forge whose responses a test can change or fail. The end-to-end test signs in through a real Gitea.
type fakeForge struct {
	vcs.Forge

	url       string
	mu        sync.Mutex
	access    map[string]vcs.Access
	accessErr error
}

func (f *fakeForge) OAuth() vcs.OAuth {
	return vcs.OAuth{AuthURL: f.url + "/authorize", TokenURL: f.url + "/token"}
}

// ServeHTTP is the token endpoint. It expects a login and a PKCE challenge as the code, and returns the login as the
// token.
func (*fakeForge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	login, challenge, _ := strings.Cut(r.FormValue("code"), " ")
	if challenge != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, "wrong verifier", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"access_token": %q}`, login)
}

func (*fakeForge) GetTokenOwner(_ context.Context, token string) (vcs.User, error) {
	return vcs.User{ID: 1, Login: token}, nil
}

func (f *fakeForge) GetAccess(_ context.Context, repo vcs.Repo, user vcs.User) (vcs.Access, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.access[user.Login+" "+repo.Name], f.accessErr
}

func (f *fakeForge) grantAccess(login, repo string, access vcs.Access) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.access[login+" "+repo] = access
}

// fixture is a database and the web UI of one replica.
type fixture struct {
	tb       testing.TB
	store    *store.Store
	pool     *pgxpool.Pool
	forge    *fakeForge
	options  web.Options
	handler  http.Handler
	repoKeys map[string]int64
}

func newFixture(tb testing.TB, publicURL string) *fixture {
	tb.Helper()
	keys, err := encryption.Parse("the-key-of-the-tests-of-the-pages")
	require.NoError(tb, err)
	f := &fixture{tb: tb, pool: pgtest.NewPool(tb), forge: &fakeForge{access: map[string]vcs.Access{}}, repoKeys: map[string]int64{}}
	f.store, err = store.Open(tb.Context(), f.pool, keys, pullrequest.ServerInfo{CommandPrefix: "terrace", URL: publicURL})
	require.NoError(tb, err)
	server := httptest.NewServer(f.forge)
	tb.Cleanup(server.Close)
	f.forge.url = server.URL
	f.options = web.Options{
		PublicURL: publicURL, CookieKey: f.store.Keys.Derive("cookies"),
		OperatorToken: operatorToken, Log: slog.New(slog.NewTextHandler(tb.Output(), &slog.HandlerOptions{Level: slog.LevelError})),
		Forges: vcs.Forges{vcs.Gitea: f.forge, vcs.GitLab: f.forge},
		OAuthApps: map[vcs.Kind]web.OAuthApp{
			vcs.Gitea: {ClientID: "id", ClientSecret: "secret"}, vcs.GitLab: {ClientID: "id", ClientSecret: "other"},
		},
	}
	f.handler = f.newReplica(f.options)
	return f
}

func (f *fixture) newReplica(options web.Options) http.Handler {
	f.tb.Helper()
	options.Service = service.New(f.store, options.Forges, options.Log)
	handler, err := web.New(options)
	require.NoError(f.tb, err)
	return handler
}

// testClient stores cookies, and does not follow redirects.
type testClient struct {
	handler http.Handler
	header  http.Header
	cookies map[string]*http.Cookie
}

func (f *fixture) newClient() *testClient {
	return &testClient{handler: f.handler, header: http.Header{}, cookies: map[string]*http.Cookie{}}
}

func (client *testClient) do(r *http.Request) *httptest.ResponseRecorder {
	r.Header = client.header.Clone()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range client.cookies {
		r.AddCookie(cookie)
	}
	w := httptest.NewRecorder()
	client.handler.ServeHTTP(w, r)
	for _, cookie := range w.Result().Cookies() {
		client.cookies[cookie.Name] = cookie
	}
	return w
}

func (client *testClient) get(path string) *httptest.ResponseRecorder {
	return client.do(httptest.NewRequest(http.MethodGet, path, nil))
}

func (client *testClient) getBody(path string) string { return client.get(path).Body.String() }

func (client *testClient) post(path string, form url.Values) *httptest.ResponseRecorder {
	return client.do(httptest.NewRequest(http.MethodPost, path, strings.NewReader(form.Encode())))
}

func (f *fixture) signInOperator() *testClient {
	f.tb.Helper()
	client := f.newClient()
	require.Equal(f.tb, http.StatusSeeOther, client.post("/signin", url.Values{"token": {operatorToken}}).Code)
	return client
}

// startOAuth starts a sign-in, and returns the callback URL to which the forge would redirect.
func (f *fixture) startOAuth(client *testClient, forge vcs.Kind, login string) string {
	f.tb.Helper()
	authURL, err := client.get("/auth/" + string(forge)).Result().Location()
	require.NoError(f.tb, err)
	params := url.Values{"state": authURL.Query()["state"], "code": {login + " " + authURL.Query().Get("code_challenge")}}
	return "/auth/" + string(forge) + "/callback?" + params.Encode()
}

func (f *fixture) signInUser(forge vcs.Kind, login string) *testClient {
	f.tb.Helper()
	client := f.newClient()
	require.Equal(f.tb, http.StatusSeeOther, client.get(f.startOAuth(client, forge, login)).Code)
	return client
}

// pullRequestSpec describes a Gitea pull request whose units are planned.
type pullRequestSpec struct {
	repo, title string
	number      int
	units       []unit.Affected
	stages      []rules.Stage
	// mutate may modify a unit's plan and output, or return false to leave its run active.
	mutate func(i int, plan *rollout.Plan, output *pullrequest.RunOutput) bool
}

// buildUnits returns a network, a database and appCount apps for each of envCount environments.
func buildUnits(envCount, appCount int) []unit.Affected {
	var units []unit.Affected
	addUnit := func(layer int, path string, upstreams ...unit.ID) {
		units = append(units, unit.Affected{
			ID: unit.ID(path), Change: unit.Direct, Layer: layer, Upstreams: upstreams,
			Reasons: []string{"tags.yaml → root.hcl → " + path},
		})
	}
	for layer := range 3 {
		for env := 1; env <= envCount; env++ {
			dir := fmt.Sprintf("live/env%d/", env)
			network, database := unit.ID(dir+"network"), unit.ID(dir+"database")
			switch layer {
			case 0:
				addUnit(layer, string(network))
			case 1:
				addUnit(layer, string(database), network)
			default:
				for app := 1; app <= appCount; app++ {
					addUnit(layer, fmt.Sprint(dir, "app", app), database, network)
				}
			}
		}
	}
	return units
}

// loadRunOutput returns the output of the plan fixture name from the render package, with resource names derived from
// path.
func (f *fixture) loadRunOutput(name string, unitID unit.ID) pullrequest.RunOutput {
	f.tb.Helper()
	readFixture := func(extension string) string {
		content, err := os.ReadFile("../render/testdata/plans/" + name + extension)
		require.NoError(f.tb, err)
		return strings.ReplaceAll(string(content), "env1-app1", url.PathEscape(string(unitID)))
	}
	plan, err := tfplan.Parse([]byte(readFixture(".json")))
	require.NoError(f.tb, err)
	summary := plan.Summarize(tfplan.SummaryOptions{Key: tfplan.HashKey("key")})
	return pullrequest.RunOutput{Summary: &summary, Text: readFixture(".txt")}
}

func (f *fixture) ensureRepo(name string) int64 {
	f.tb.Helper()
	if f.repoKeys[name] == 0 {
		var key int64
		require.NoError(f.tb, f.pool.QueryRow(f.tb.Context(), `
			INSERT INTO repos (forge, forge_id, host, name, default_branch, installation)
			VALUES ('gitea', $1, 'forge.example', $2, 'main', 0) RETURNING id`, len(f.repoKeys)+1, name).Scan(&key))
		f.repoKeys[name] = key
	}
	return f.repoKeys[name]
}

func (f *fixture) seedPullRequest(spec pullRequestSpec) pullrequest.ID {
	f.tb.Helper()
	ctx := f.tb.Context()
	id, err := f.store.PullRequests.Ensure(ctx, f.ensureRepo(spec.repo), spec.number)
	require.NoError(f.tb, err)
	var publication pullrequest.Publication
	require.NoError(f.tb, f.store.PullRequests.Update(ctx, id, func(tx *store.Tx) error {
		state := tx.State
		state.Snapshot.PullRequest = vcs.PullRequest{
			Repo: state.Repo.Repo, Number: spec.number, Title: cmp.Or(spec.title, "Tag every resource"), Author: vcs.User{ID: 2, Login: "author"},
			State: vcs.Open, Head: headCommit, BaseBranch: "main",
		}
		state.SetAnalysis(&pullrequest.Analysis{
			Source: rollout.Source{Base: headCommit, Head: headCommit}, Units: spec.units, Rules: rules.Rules{Approvals: 1},
		})
		state.Analysis.Rules.Stages.Repo = spec.stages
		require.NoError(f.tb, service.NewScheduler(tx).ReconcileLocks(ctx))
		for i, affected := range spec.units {
			f.seedPlan(tx, spec, i, affected.ID)
		}
		rolloutView := view.Build(state, nil)
		summary := render.Summarize(rolloutView)
		publication = pullrequest.Publication{
			Headline: summary.Headline.String(), Severity: string(summary.Severity), Next: []string{summary.NextStep.String()},
		}
		for i := range rolloutView.Units {
			if state.Mode == pullrequest.ModeDrift && rolloutView.Units[i].State == rollout.Planned {
				publication.Drifted = append(publication.Drifted, rolloutView.Units[i].ID)
			}
		}
		return nil
	}))
	require.NoError(f.tb, f.store.Outbox.SavePublication(ctx, id, publication))
	_, err = f.pool.Exec(ctx, `
		UPDATE runs SET state = 'succeeded', started_at = now() - interval '4 s', finished_at = now()
		WHERE pull_id = $1 AND id IN (SELECT run_id FROM artifacts)`, id)
	require.NoError(f.tb, err)
	return id
}

func (f *fixture) seedPlan(tx *store.Tx, spec pullRequestSpec, i int, unitID unit.ID) {
	f.tb.Helper()
	request := rollout.RunRequest{Kind: rollout.PlanRun, Unit: unitID, Inputs: rollout.PlanInputs{Lock: tx.State.Workflow.Locks.Held[unitID]}}
	require.NoError(f.tb, tx.StartRuns(f.tb.Context(), []rollout.RunRequest{request}))
	plan, output := rollout.Plan{Status: rollout.PlanCreated, Head: headCommit}, f.loadRunOutput("app", unitID)
	if spec.mutate != nil && !spec.mutate(i, &plan, &output) {
		return
	}
	if output.Summary != nil {
		plan.Counts = output.Summary.Counts
	}
	run := tx.State.Runs[unitID]
	require.NoError(f.tb, tx.SaveRunOutput(f.tb.Context(), run.ID, output))
	tx.State.RecordPlan(run, plan)
}

// seedLargeRollout creates a rollout of 1,000 units: some destroy, some have no changes, one has failed and the last 20
// are active.
func (f *fixture) seedLargeRollout() pullrequest.ID {
	f.tb.Helper()
	units := buildUnits(50, 18)
	return f.seedPullRequest(pullRequestSpec{
		repo: "acme/infra", number: 7, units: units,
		mutate: func(i int, plan *rollout.Plan, output *pullrequest.RunOutput) bool {
			switch {
			case i == 500:
				plan.Status, plan.Cause = rollout.PlanFailed, "Unsupported argument"
				*output = pullrequest.RunOutput{
					Failure: &pullrequest.Failure{Summary: plan.Cause, File: "modules/app/main.tf", Line: 12, Detail: "12:   replica = 2"},
				}
			case i%333 == 150:
				*output = f.loadRunOutput("mixed", units[i].ID)
			case i%7 == 3:
				plan.Empty, *output = true, pullrequest.RunOutput{Summary: &tfplan.Summary{}}
			}
			return i < 980
		},
	})
}

// seedHistory adds runCount runs to a pull request, a fifth of them applies, with their audit rows.
func (f *fixture) seedHistory(id pullrequest.ID, runCount int) {
	f.tb.Helper()
	_, err := f.pool.Exec(f.tb.Context(), `
		WITH added AS (
			INSERT INTO runs (repo_id, pull_id, unit, kind, head, step, state, started_at, finished_at)
			SELECT repo_id, id, 'live/env' || n / 18 % 50 + 1 || '/app' || n % 18 + 1, CASE n % 5 WHEN 0 THEN 'apply' ELSE 'plan' END,
				$3, '{}', 'succeeded', now() - interval '9 s', now()
			FROM pulls, generate_series(1, $2::int) n WHERE id = $1 RETURNING *
		)
		INSERT INTO audit (repo_id, number, unit, action, actor, approvers, head, run_id, detail)
		SELECT added.repo_id, number, unit, action, 'author',
			CASE action WHEN 'apply began' THEN '{reviewer}'::text[] ELSE '{}' END, head, added.id, ''
		FROM added JOIN pulls ON pulls.id = pull_id,
			unnest(CASE kind WHEN 'plan' THEN '{planned}'::text[] ELSE '{apply began,applied}' END) WITH ORDINALITY actions(action, place)
		ORDER BY added.id, place`, id, runCount, headCommit)
	require.NoError(f.tb, err)
}
