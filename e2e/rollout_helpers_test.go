package e2e

import (
	"archive/zip"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

// inlineUnit is a unit in the first environment that contains its own module.
type inlineUnit struct {
	name string
	// upstreams lists the units that get a dependency block without settings.
	upstreams []string
	// blocks contains additional Terragrunt blocks, and inputs the body of `inputs`.
	blocks, inputs string
	module         string
}

func getUnitPath(name string) string { return "live/env1/" + name }

func renderUnits(units ...inlineUnit) forgetest.Files {
	files := forgetest.Files{}
	for _, u := range units {
		var text strings.Builder
		text.WriteString("include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n")
		for _, upstream := range u.upstreams {
			text.WriteString(formatDependency(upstream))
		}
		fmt.Fprintf(&text, "%s\ninputs = {\n%s\n}\n", u.blocks, u.inputs)
		files[getConfigPath(getUnitPath(u.name))] = text.String()
		files[getUnitPath(u.name)+"/main.tf"] = u.module + "\n"
	}
	return files
}

func formatDependency(upstream string, settings ...string) string {
	return fmt.Sprintf("dependency %q {\n  config_path = \"../%[1]s\"\n  %s\n}\n", upstream, strings.Join(settings, "\n  "))
}

func (u inlineUnit) withInputs(inputs string) inlineUnit {
	u.inputs = inputs
	return u
}

// passthroughModule stores its input in a resource and outputs it.
const passthroughModule = `
variable "in" { type = string }
resource "terraform_data" "this" { input = var.in }
output "out" { value = var.in }`

// newPassthroughUnit returns a unit that re-exports output from upstream.
func newPassthroughUnit(name, upstream, output string) inlineUnit {
	return inlineUnit{name: name, upstreams: []string{upstream}, inputs: "in = dependency." + upstream + ".outputs." + output, module: passthroughModule}
}

// serveRemoteSource serves one file as a zip archive, and returns its source URL.
func serveRemoteSource(t *testing.T, name, text string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		archive := zip.NewWriter(w)
		assert.NoError(t, archive.AddFS(fstest.MapFS{name: {Mode: 0o600, Data: []byte(text)}}))
		assert.NoError(t, archive.Close())
	}))
	t.Cleanup(server.Close)
	return server.URL + "/source.zip"
}

func mergeFiles(fileSets ...forgetest.Files) forgetest.Files {
	union := forgetest.Files{}
	for _, files := range fileSets {
		maps.Copy(union, files)
	}
	return union
}

// assertUnitState asserts that the table in comment shows state for unit.
func assertUnitState(t *testing.T, comment, unit, state string) {
	t.Helper()
	assert.Regexp(t, `(?m)^\| \[?`+"`"+regexp.QuoteMeta(unit)+"`"+`[^|]*\|[^|]*\|[^|]*`+state+`[^|]*\|`, comment)
}

// applyExpectingStop runs `terrace apply`, expects headline in the reply, and asserts that the apply status does not
// succeed.
func applyExpectingStop(t *testing.T, env *testenv.Env, pr *testenv.PullRequest, headline string) (reply string) {
	t.Helper()
	reply = pr.RunCommand("terrace apply")
	require.Contains(t, reply, headline, pr.GetComment())
	pr.WaitForComment(headline)
	env.WaitUntil("the apply to end", func() (bool, string) {
		_, apply := pr.GetStatuses()
		require.NotEqual(t, vcs.Success, apply.State, pr.GetComment())
		return !strings.HasPrefix(apply.Description, "Applying"), apply.Description
	})
	return reply
}

// listUnitRuns returns the kind and state of each run of unit in pr, oldest first.
func listUnitRuns(env *testenv.Env, pr *testenv.PullRequest, unit string) []string {
	env.TB.Helper()
	return env.QueryColumn(`SELECT kind || ' ' || state FROM runs JOIN pulls ON pulls.id = pull_id
		WHERE number = $1 AND unit = $2 ORDER BY runs.id`, pr.Number, unit)
}
