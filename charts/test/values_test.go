package test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/config"
	"terrace/internal/config/serverrules"
)

func listExamples(t *testing.T) []string {
	t.Helper()
	files, err := os.ReadDir(filepath.Join(chartDir, "ci"))
	require.NoError(t, err)
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), "-values.yaml"))
	}
	return names
}

func TestChart_ExampleValuesAreValid(t *testing.T) {
	t.Parallel()
	for _, example := range listExamples(t) {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			output, err := runHelm(t, os.DevNull, "lint", "--strict", chartDir, formatValuesFlag(example))
			require.NoError(t, err, output)

			objects := renderChart(t, formatValuesFlag(example))
			pod := objects.getServerPodTemplate().Get("spec")
			env := pod.Get("containers.0.env")
			files := toStrings(pod.Get(`volumes.#(name=="secrets").projected.sources.#.secret.items.0.path`))
			for _, variable := range env.Get(`#(name%"TERRACE_*")#`).Array() {
				name := variable.Get("name").Str
				assert.Contains(t, config.ListVariables(), name)
				assert.NotContains(t, config.ListVariables(), name+"_FILE", "a secret must be a file")
				if file, ok := strings.CutPrefix(variable.Get("value").Str, "/etc/terrace/secrets/"); ok {
					assert.Contains(t, files, file)
				}
			}

			maxApplyDuration := parseDuration(t, env.Get(`#(name=="TERRACE_APPLY_TIMEOUT").value`).Str) +
				parseDuration(t, env.Get(`#(name=="TERRACE_GRACE_PERIOD").value`).Str)
			assert.Greater(t, time.Duration(pod.Get("terminationGracePeriodSeconds").Int())*time.Second, maxApplyDuration)

			if file := objects["ConfigMap/terrace"].Get(`data.rules\.yaml`); file.Exists() {
				_, err := serverrules.Load(writeFile(t, filepath.Join(t.TempDir(), "rules.yaml"), file.Str))
				require.NoError(t, err)
			}
		})
	}
}

func parseDuration(t *testing.T, text string) time.Duration {
	t.Helper()
	var duration config.Duration
	require.NoError(t, duration.UnmarshalText([]byte(text)))
	return duration.Duration
}

func TestChart_DefaultIncludesDatabase(t *testing.T) {
	t.Parallel()
	assert.ElementsMatch(t, []string{
		"Deployment/terrace", "Service/terrace", "ServiceAccount/terrace",
		"StatefulSet/terrace-postgresql", "Service/terrace-postgresql", "Secret/terrace-generated",
	}, slices.Collect(maps.Keys(renderChart(t, formatValuesFlag("minimal")))))
}

func TestChart_ProductionValues(t *testing.T) {
	t.Parallel()
	objects := renderChart(t, formatValuesFlag("production"))
	assert.NotContains(t, objects, "Secret/terrace-generated")
	assert.NotContains(t, objects, "StatefulSet/terrace-postgresql")
	assert.Contains(t, objects, "PodDisruptionBudget/terrace")
	assert.False(t, objects["Deployment/terrace"].Get("spec.replicas").Exists(), "an upgrade would reset the autoscaler's replica count")
	assert.Equal(t, []string{"/webhooks"}, toStrings(objects["Ingress/terrace"].Get("spec.rules.0.http.paths.#.path")))
	assert.Equal(t, "1234567", objects.getServerPodTemplate().Get(`spec.containers.0.env.#(name=="TERRACE_GITHUB_APP_ID").value`).Str)
	assert.Equal(t, "false", objects.getServerPodTemplate().Get(`metadata.annotations.cluster-autoscaler\.kubernetes\.io/safe-to-evict`).Str)

	updatedObjects := renderChart(t, formatValuesFlag("production"), "--set=rules.repos[0].repo=*/*/*")
	assert.NotEqual(t, objects.getServerPodTemplate().Raw, updatedObjects.getServerPodTemplate().Raw, "new rules must restart the server")
}

func TestChart_RejectsInvalidValues(t *testing.T) {
	t.Parallel()
	for override, expected := range map[string]string{
		"image.repository=":      "/image/repository",
		"repoAllowlist=null":     "repoAllowlist",
		"repoAllowlist={acme/*}": "/repoAllowlist/0",
		"replicas=2":             "'replicas' not allowed",
		"github.token=hunter2":   "'token' not allowed",
		"github.existingSecret=": "set github.existingSecret, gitlab.existingSecret or gitea.existingSecret",
		"github.oauthClientID=x": "github.oauthClientID needs publicURL",
		"gitea.existingSecret=x": "/gitea/url",
		"ingress.enabled=true":   "/ingress/host",
		"httpRoute.enabled=true": "/httpRoute/parentRefs",
		"sandbox.enabled=off":    "/sandbox/enabled",
		"publicURL=example.com":  "/publicURL",

		"runs.applyTimeoutSeconds=2h":            "/runs/applyTimeoutSeconds",
		"extraEnv[0].name=TERRACE_APPLY_TIMEOUT": "extraEnv has TERRACE_APPLY_TIMEOUT",
		"extraEnv[0].name=TERRACE_DATABASE_URL":  "extraEnv has TERRACE_DATABASE_URL",

		"dataVolume.persistentVolumeClaim.claimName=x": "dataVolume.persistentVolumeClaim would be shared",
	} {
		output, err := runHelm(t, os.DevNull, "template", chartDir, formatValuesFlag("minimal"), "--set", override)
		require.Error(t, err, override)
		assert.Contains(t, output, expected, override)
	}
}
