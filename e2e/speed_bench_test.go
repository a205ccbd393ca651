//go:build long

package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/vcs"
)

const (
	appModulePath = "modules/app/main.tf"
	// roundCount is the number of measurements per scenario. The median is reported.
	roundCount = 5
	// cooldown lets the forge finish one scenario before the next is measured.
	cooldown = 2 * time.Second
)

var benchmarkProviders = []string{"random", "tls"}

// stopwatch collects durations by scenario name.
type stopwatch map[string][]time.Duration

func (w stopwatch) measure(name string, action func()) {
	start := time.Now()
	action()
	w[name] = append(w[name], time.Since(start))
}

func (w stopwatch) computeMedian(name string) time.Duration {
	return slices.Sorted(slices.Values(w[name]))[len(w[name])/2]
}

func (w stopwatch) reportMetrics(b *testing.B) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for name := range w {
		b.ReportMetric(w.computeMedian(name).Seconds(), name+"-s")
		if _, hasBaseline := w["baseline"]; hasBaseline && name != "baseline" {
			b.ReportMetric(float64(w.computeMedian(name))/float64(w.computeMedian("baseline")), name+"-baselines")
		}
	}
}

// measureEvent measures the time from the first delivery that trigger causes to the final plan status.
func measureEvent(b *testing.B, w stopwatch, name string, env *testenv.Env, pr *testenv.PullRequest, trigger func()) {
	b.Helper()
	db := pgtest.Connect(b, env.DatabaseURL)
	defer db.Close()
	start := time.Now()
	trigger()
	waitForPlanStatus(b, db, pr)
	endTime := time.Now()
	plan, _ := pr.GetStatuses()
	require.Equal(b, vcs.Success, plan.State, plan.Description)
	var eventTime time.Time
	require.NoError(b, db.QueryRow(b.Context(), "SELECT min(received_at) FROM deliveries WHERE received_at > $1", start).Scan(&eventTime))
	w[name] = append(w[name], endTime.Sub(eventTime))
}

func measureOpen(b *testing.B, w stopwatch, name string, env *testenv.Env, files forgetest.Files) *testenv.PullRequest {
	b.Helper()
	pr := env.PushBranch(forgetest.Change{Files: files}, forgetest.PullRequestSpec{})
	time.Sleep(cooldown)
	measureEvent(b, w, name, env, pr, func() { pr.Open(forgetest.PullRequestSpec{}) })
	return pr
}

// waitForPlanStatus polls Terrace's record of published statuses. Polling the forge at the same rate would use a tenth
// of the machine's CPU.
func waitForPlanStatus(b *testing.B, db *pgxpool.Pool, pr *testenv.PullRequest) {
	b.Helper()
	const query = `SELECT EXISTS (SELECT FROM publications
		WHERE publication ->> 'statusHead' = $1 AND publication -> 'statuses' -> 'terrace/plan' ->> 'state' <> 'pending')`
	deadline := time.Now().Add(30 * time.Minute)
	for done := false; !done; time.Sleep(10 * time.Millisecond) {
		require.NoError(b, db.QueryRow(b.Context(), query, pr.Head).Scan(&done))
		require.True(b, time.Now().Before(deadline), "timed out waiting for a final plan status")
	}
}

// applyThroughTerrace also serves as the warm-up.
func applyThroughTerrace(env *testenv.Env, dirs ...string) {
	pr := env.OpenPullRequest(env.SelectFiles(dirs...))
	pr.WaitForPlanSuccess()
	pr.Apply()
	pr.Merge()
}

func newAppEdit(env *testenv.Env, round int) forgetest.Files {
	return env.EditFile(appModulePath, "input = {", fmt.Sprintf("input = {\n    round = %d,", round))
}

func newTagsEdit(env *testenv.Env, round int) forgetest.Files {
	return env.EditFile(getConfigPath(network), "inputs = {", fmt.Sprintf("inputs = {\n  tags = { round = \"%d\" }", round))
}

// measureBaseline measures `tofu init` and `tofu plan` of the edited app module against each app's state, two at a
// time.
func measureBaseline(b *testing.B, w stopwatch, e *testenv.Env, edit forgetest.Files) {
	b.Helper()
	var dirs []string
	for name := range e.Files {
		unit := filepath.Dir(name)
		if !strings.HasPrefix(name, "live/") || !strings.HasPrefix(filepath.Base(unit), "app") {
			continue
		}
		env, dir := filepath.Base(filepath.Dir(unit)), b.TempDir()
		files := e.SelectFiles("modules/app", "modules/label")
		maps.Copy(files, edit)
		files["modules/app/backend.tf"] = fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n  }\n}\n", e.Backend.URL+"/"+unit)
		files["modules/app/terraform.tfvars"] = fmt.Sprintf(
			"env = %q\nname = %q\nreplicas = 1\ntags = { team = \"platform\" }\nallowed_cidr = \"10.0.0.0/16\"\ndatabase_host = \"db-small.%[1]s.internal\"\n",
			env, filepath.Base(unit))
		require.NoError(b, testrepo.WriteFiles(dir, files))
		dirs = append(dirs, filepath.Join(dir, "modules/app"))
	}
	require.Len(b, dirs, 20)
	time.Sleep(cooldown)
	w.measure("baseline", func() {
		var group errgroup.Group
		group.SetLimit(2)
		for _, dir := range dirs {
			group.Go(func() error {
				cmd := exec.CommandContext(b.Context(), "sh", "-c", "tofu init -input=false && tofu plan -input=false -out=plan")
				cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), e.Server.Env)
				if output, err := cmd.CombinedOutput(); err != nil {
					return fmt.Errorf("%w: %s", err, output)
				}
				return nil
			})
		}
		require.NoError(b, group.Wait())
	})
}

// BenchmarkPushToPlan measures the four headline scenarios, interleaved with the baseline.
func BenchmarkPushToPlan(b *testing.B) {
	env := testenv.New(b, testenv.Options{Repo: testrepo.Options{Envs: 2, Apps: 10, Providers: benchmarkProviders}, Omit: []string{"live"}, Rules: noApprovalRules})
	applyThroughTerrace(env, "live")
	largeEnv := testenv.New(b, testenv.Options{
		Repo: testrepo.Options{Envs: 100, Apps: 18, Providers: benchmarkProviders}, Omit: []string{network, database}, Rules: noApprovalRules,
	})
	warmUpPR := largeEnv.OpenPullRequest(largeEnv.SelectFiles(network, database))
	warmUpPR.WaitForPlanSuccess()
	warmUpPR.RunCommand("terrace apply -d " + network + " -d " + database)
	warmUpPR.Merge()

	w := stopwatch{}
	for round := range roundCount {
		measureBaseline(b, w, env, newAppEdit(env, round))

		pr := measureOpen(b, w, "module", env, newAppEdit(env, round))
		require.Contains(b, pr.GetComment(), "20 units")
		time.Sleep(cooldown)
		measureEvent(b, w, "push", env, pr, func() { pr.Push(env.EditFile(getConfigPath(app1), "replicas = 1", fmt.Sprint("replicas = ", round+2))) })
		w.measure("reply", func() { pr.RunCommand("terrace help") })
		pr.Close()

		measureOpen(b, w, "tags", env, newTagsEdit(env, round)).Close()

		addedFiles := forgetest.Files{fmt.Sprintf("live/env1/new%d/terragrunt.hcl", round): largeEnv.Files[getConfigPath(app1)]}
		measureOpen(b, w, "large", largeEnv, addedFiles).Close()
	}

	pr := env.OpenPullRequest(newAppEdit(env, roundCount))
	pr.WaitForPlanSuccess()
	w.measure("apply20", func() { pr.Apply() })
	w.reportMetrics(b)
}

// BenchmarkPullSize measures how time and server memory grow with the number of units in a pull request.
func BenchmarkPullSize(b *testing.B) {
	for _, envCount := range []int{1, 10} {
		b.Run(fmt.Sprint(envCount*20, "units"), func(b *testing.B) {
			env := testenv.New(b, testenv.Options{Repo: testrepo.Options{Envs: envCount, Apps: 18}, Omit: []string{"live"}})
			w := stopwatch{}
			pr := measureOpen(b, w, "plan", env, env.SelectFiles("live"))
			w.reportMetrics(b)
			b.ReportMetric(float64(len(pr.GetComment()))/1000, "comment-kB")
			b.ReportMetric(readPeakMegabytes(b, env.Server.PID()), "server-MB")
		})
	}
}

func readPeakMegabytes(b *testing.B, pid int) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	require.NoError(b, err)
	return kibibytes * 1024 / 1e6
}

// BenchmarkChain plans and applies ten new units, each with the previous unit's id as input.
func BenchmarkChain(b *testing.B) {
	env := testenv.New(b, testenv.Options{Omit: []string{"live"}, Rules: noApprovalRules})
	env.PushMain(newStateConfig(env))
	files := forgetest.Files{}
	for i := range 10 {
		unit := fmt.Sprint("chain/link", i)
		files[getConfigPath(unit)] = "include \"root\" { path = find_in_parent_folders(\"state.hcl\") }\n"
		if i > 0 {
			files[getConfigPath(unit)] += fmt.Sprintf("dependency \"before\" { config_path = \"../link%d\" }\ninputs = { before = dependency.before.outputs.id }\n", i-1)
		}
		files[unit+"/main.tf"] = "variable \"before\" { default = \"\" }\nresource \"terraform_data\" \"link\" { input = var.before }\n" +
			"output \"id\" { value = terraform_data.link.id }\n"
	}
	w := stopwatch{}
	pr := measureOpen(b, w, "plan", env, files)
	w.measure("apply", func() { pr.Apply() })
	w.reportMetrics(b)
}

// BenchmarkHistory measures one-unit pull requests against a default branch with many commits: the first, which fetches
// them, later ones, and one whose branch predates all of them.
func BenchmarkHistory(b *testing.B) {
	for _, commitCount := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(commitCount, "commits"), func(b *testing.B) {
			env := testenv.New(b, testenv.Options{})
			env.ApplyDirectly(nil, network)
			outdatedPR := env.PushBranch(forgetest.Change{Files: env.NewRootModule("old", "old", "1")}, forgetest.PullRequestSpec{})
			_, err := env.Forge.PushCommit(b.Context(), env.Repo, forgetest.Change{ExtraCommits: commitCount})
			require.NoError(b, err)
			w := stopwatch{}
			measureOpen(b, w, "first", env, newTagsEdit(env, 0)).Close()
			for round := range roundCount {
				measureOpen(b, w, "later", env, newTagsEdit(env, round+1)).Close()
			}
			measureEvent(b, w, "behind", env, outdatedPR, func() { outdatedPR.Open(forgetest.PullRequestSpec{}) })
			w.reportMetrics(b)
		})
	}
}

// BenchmarkStart measures server startup with an existing external database and with the embedded one.
func BenchmarkStart(b *testing.B) {
	w := stopwatch{}
	for name, isEmbedded := range map[string]bool{"external": false, "private": true} {
		env := testenv.New(b, testenv.Options{EmbeddedDatabase: isEmbedded})
		for range roundCount {
			require.NoError(b, env.Server.Stop(b.Context()))
			w.measure(name, func() { env.Server = env.StartServer(env.Server.Options) })
		}
	}
	w.reportMetrics(b)
}

// BenchmarkPlanCommand measures `terrace plan` on a new environment of 20 units.
func BenchmarkPlanCommand(b *testing.B) {
	dir, home := b.TempDir(), b.TempDir()
	backend := testrepo.NewBackend()
	b.Cleanup(backend.Close)
	require.NoError(b, testrepo.WriteFiles(dir, testrepo.GenerateFiles(testrepo.Options{State: backend.URL, Apps: 18, Providers: benchmarkProviders})))
	for _, args := range [][]string{{"init", "--initial-branch=main"}, {"add", "modules"}, {"commit", "--message=Add the modules"}} {
		_, err := forgetest.NewGitRepo(dir).Run(b.Context(), append([]string{"-c", "user.name=T", "-c", "user.email=t@localhost"}, args...)...)
		require.NoError(b, err)
	}
	cliConfig, err := testtools.WriteCLIConfig(home)
	require.NoError(b, err)
	binary := testtools.BuildTerrace(b)
	w := stopwatch{}
	w.measure("plan", func() {
		cmd := exec.CommandContext(b.Context(), binary, "plan")
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "HOME="+home, "XDG_CACHE_HOME=", "TF_CLI_CONFIG_FILE="+cliConfig)
		output, err := cmd.CombinedOutput()
		require.NoError(b, err, "%s", output)
	})
	w.reportMetrics(b)
}
