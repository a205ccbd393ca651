//go:build long

package planner_test

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"terrace/internal/git"
	"terrace/internal/gitid"
	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
)

// edits names the changes on which `terrace affected` is timed. All but the last are commits.
var edits = []string{"unit", "module", "all", "working-tree"}

// BenchmarkAgainstTerragrunt times the command on 2,000 units, as a percentage of `terragrunt find`, and on 20,000
// units, as a multiple of the time for 2,000. The measurements are interleaved because machine speed varies, and each
// result is a median.
func BenchmarkAgainstTerragrunt(b *testing.B) {
	const roundCount = 5
	buildUniformTree := func(unitCount int) fileTree {
		return testrepo.GenerateFiles(testrepo.Options{State: "/state", Envs: unitCount / 20, Apps: 18})
	}
	for _, shape := range []struct {
		name, module string
		buildTree    func(unitCount int) fileTree
	}{{"alike", "modules/app/main.tf", buildUniformTree}, {"distinct", "modules/service/main.tf", buildLargeTree}} {
		b.Run(shape.name, func(b *testing.B) {
			smallRepo, largeRepo := newEditedRepo(b, shape.buildTree(2000), shape.module), newEditedRepo(b, shape.buildTree(20000), shape.module)
			var listingSeconds []float64
			for range roundCount {
				start := time.Now()
				runTerragrunt(b, smallRepo.Dir, "find", "--json", "--dependencies", "--reading")
				listingSeconds = append(listingSeconds, time.Since(start).Seconds())
				smallRepo.timeEachEdit(b)
				largeRepo.timeEachEdit(b)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(computeMedian(listingSeconds), "terragrunt-s")
			b.ReportMetric(largeRepo.peakMiB, "20k-MiB")
			for _, edit := range edits {
				b.ReportMetric(computeMedian(smallRepo.seconds[edit]), edit+"-s")
				b.ReportMetric(100*computeMedian(smallRepo.seconds[edit])/computeMedian(listingSeconds), edit+"-%")
				b.ReportMetric(computeMedian(largeRepo.seconds[edit])/computeMedian(smallRepo.seconds[edit]), edit+"-20k-times")
			}
		})
	}
}

func computeMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

// editedRepo is a repository with each of edits, and their timings.
type editedRepo struct {
	git.Repo

	heads   []gitid.Commit
	seconds map[string][]float64
	peakMiB float64
}

func newEditedRepo(b *testing.B, base fileTree, module string) *editedRepo {
	b.Helper()
	const appFile = "live/env1/app1/terragrunt.hcl"
	repo := newRepo(b)
	editFile := func(name string) fileTree { return base.override(name, base[name]+"# edited\n") }
	commits := commitTrees(b, repo, base, editFile(appFile), editFile(module), editFile("tags.yaml"))
	_, err := repo.Run(b.Context(), "reset", "--hard", string(commits[0]))
	require.NoError(b, err)
	require.NoError(b, testrepo.WriteFiles(repo.Dir, fileTree{appFile: editFile(appFile)[appFile]}))
	return &editedRepo{Repo: repo, heads: commits[1:], seconds: map[string][]float64{}}
}

func (r *editedRepo) timeEachEdit(b *testing.B) {
	b.Helper()
	for i, edit := range edits {
		cmd := exec.CommandContext(b.Context(), testtools.BuildTerrace(b), "affected", "--json")
		if cmd.Dir = r.Dir; i < len(r.heads) {
			cmd.Args = append(cmd.Args, "--head", string(r.heads[i]))
		}
		start := time.Now()
		require.NoError(b, cmd.Run())
		r.seconds[edit] = append(r.seconds[edit], time.Since(start).Seconds())
		// This is an upper bound, because a child process inherits its parent's peak RSS.
		r.peakMiB = max(r.peakMiB, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
	}
}
