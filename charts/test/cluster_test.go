package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

func TestChart_InstallsInCluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.createCRD(t, "monitoring.coreos.com", "ServiceMonitor")
	c.createCRD(t, "monitoring.coreos.com", "PrometheusRule")
	c.createCRD(t, "gateway.networking.k8s.io", "HTTPRoute")

	webhooks := map[string]string{
		"minimal":     "http://terrace.minimal.svc:80/webhooks/github",
		"production":  "https://terrace.example.com/webhooks/github",
		"self-hosted": "https://terrace.example.com/webhooks/gitlab\n  https://terrace.example.com/webhooks/gitea",
	}
	for _, example := range listExamples(t) {
		t.Run(example+" is restricted", func(t *testing.T) {
			c.createRestrictedNamespace(t, example)
			notes := c.runHelm(t, example, "install", "terrace", chartDir, formatValuesFlag(example))
			assert.Contains(t, notes, "\n  "+webhooks[example]+"\n")

			podsPath, appsPath := "/api/v1/namespaces/"+example+"/pods", "/apis/apps/v1/namespaces/"+example
			workloads := append(c.getObject(t, appsPath+"/deployments").Get("items").Array(), c.getObject(t, appsPath+"/statefulsets").Get("items").Array()...)
			require.NotEmpty(t, workloads)
			for _, workload := range workloads {
				pod := buildPod(t, workload)
				status, responseBody := c.sendRequest(http.MethodPost, podsPath, setJSONField(t, pod, "spec.containers.0.securityContext", `{"privileged": true}`))
				assert.Equal(t, http.StatusForbidden, status)
				assert.Contains(t, responseBody, "violates PodSecurity")
				c.createObject(t, podsPath, pod)
				assert.True(t, gjson.Get(pod, "spec.containers.0.securityContext.readOnlyRootFilesystem").Bool())
			}
			c.runHelm(t, example, "upgrade", "terrace", chartDir, formatValuesFlag(example))
			c.runHelm(t, example, "uninstall", "terrace")
			assert.Empty(t, c.getObject(t, appsPath+"/deployments").Get("items").Array())
		})
	}
	t.Run("secret and database persist across upgrade and reinstall", func(t *testing.T) { testSecretAndDatabasePersist(t, c) })
}

func testSecretAndDatabasePersist(t *testing.T, c *cluster) {
	t.Helper()
	const (
		namespace    = "lasting"
		secretPath   = "/api/v1/namespaces/lasting/secrets/terrace-generated"
		serverPath   = "/apis/apps/v1/namespaces/lasting/deployments/terrace"
		databasePath = "/apis/apps/v1/namespaces/lasting/statefulsets/terrace-postgresql"
	)
	c.createRestrictedNamespace(t, namespace)
	c.runHelm(t, namespace, "install", "terrace", chartDir, formatValuesFlag("minimal"))
	secretData := c.getObject(t, secretPath).Get("data").Raw
	databasePod := c.getObject(t, databasePath).Get("spec.template").Raw

	dir := t.TempDir()
	c.runHelm(t, namespace, "package", chartDir, "--version=9.0.0", "--app-version=9.0.0", "--destination", dir)
	c.runHelm(t, namespace, "upgrade", "terrace", dir+"/terrace-9.0.0.tgz", formatValuesFlag("minimal"))
	assert.True(t, strings.HasSuffix(c.getObject(t, serverPath).Get("spec.template.spec.containers.0.image").Str, ":9.0.0"))
	assert.JSONEq(t, secretData, c.getObject(t, secretPath).Get("data").Raw)
	assert.JSONEq(t, databasePod, c.getObject(t, databasePath).Get("spec.template").Raw, "the database would restart during an apply")

	// A GitOps tool renders the chart without access to the cluster.
	status, responseBody := c.sendRequest(http.MethodPut, secretPath, renderChart(t, formatValuesFlag("minimal"), "--namespace", namespace)["Secret/terrace-generated"].Raw)
	assert.Equal(t, http.StatusUnprocessableEntity, status, responseBody)

	c.runHelm(t, namespace, "uninstall", "terrace")
	c.runHelm(t, namespace, "install", "terrace", chartDir, formatValuesFlag("minimal"))
	assert.JSONEq(t, secretData, c.getObject(t, secretPath).Get("data").Raw)
}

// buildPod returns the Pod that the controller of workload would create.
func buildPod(t *testing.T, workload gjson.Result) string {
	t.Helper()
	pod := setJSONField(t, workload.Get("spec.template").Raw, "metadata.name", workload.Get("metadata.name").Raw)
	for _, claim := range toStrings(workload.Get("spec.volumeClaimTemplates.#.metadata.name")) {
		pod = setJSONField(t, pod, "spec.volumes.-1", fmt.Sprintf(`{"name": %q, "persistentVolumeClaim": {"claimName": %[1]q}}`, claim))
	}
	return pod
}

func setJSONField(t *testing.T, object, path, value string) string {
	t.Helper()
	updatedJSON, err := sjson.SetRaw(object, path, value)
	require.NoError(t, err)
	return updatedJSON
}
