package runner_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// commitRemoteUnit adds the unit "app", whose backend is a loopback fake of the HCP Terraform API with one workspace in
// executionMode. backendBlock is the header of the backend's block. Any request that writes fails the test.
func commitRemoteUnit(f *fixture, backendBlock, executionMode string) {
	responses := map[string]string{
		"/.well-known/terraform.json":                `{"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/"}`,
		"/api/v2/ping":                               "",
		"/api/v2/organizations/acme/entitlement-set": `{"data": {"type": "entitlement-sets", "attributes": {"operations": true}}}`,
	}
	workspace := fmt.Sprintf(`{"id": "ws-1", "type": "workspaces", "attributes": {"name": "app", "terraform-version": "latest",
		"execution-mode": %q, "operations": %t, "permissions": {"can-queue-run": true}}}`, executionMode, executionMode != "local")
	responses["/api/v2/organizations/acme/workspaces/app"] = `{"data": ` + workspace + `}`
	responses["/api/v2/organizations/acme/workspaces"] = `{"data": [` + workspace + `], "meta": {"pagination": {}}}`
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		assert.Equal(f.t, http.MethodGet, request.Method, request.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Tfp-Api-Version", "2.6")
		response, found := responses[request.URL.Path]
		if !found {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, response)
	}))
	f.t.Cleanup(server.Close)

	certificateFile := filepath.Join(f.makeDir("config"), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(f.t, os.WriteFile(certificateFile, certificate, 0o600))
	f.setenv("SSL_CERT_FILE="+certificateFile, "TF_CLI_ARGS_plan=-parallelism=10")
	f.commit(map[string]string{"app/terragrunt.hcl": "", "app/main.tf": singleResource + fmt.Sprintf(`terraform {
  %s {
    hostname     = %q
    organization = "acme"
    token        = "test-token"
    workspaces { name = "app" }
  }
}`, backendBlock, server.Listener.Addr())})
}

func TestPlan_RemoteBackend(t *testing.T) {
	t.Parallel()
	for name, backendBlock := range map[string]string{"cloud": "cloud", "remote": `backend "remote"`} {
		t.Run(name+" with remote execution", func(t *testing.T) {
			t.Parallel()
			forEachToolset(t, func(f *fixture) {
				commitRemoteUnit(f, backendBlock, "remote")
				assert.Contains(f.t, f.planExpectingFailure(f.newRun("app")).Summary, "execution mode to local")
			})
		})
		t.Run(name+" with local execution", func(t *testing.T) {
			t.Parallel()
			forEachToolset(t, func(f *fixture) {
				commitRemoteUnit(f, backendBlock, "local")
				assert.Contains(f.t, f.plan(f.newRun("app")).Text, "Plan: 1 to add")
			})
		})
	}
}

func TestPlan_PlanFileReferencesRemoteRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	wrapProgram(f, f.tools.engine, `for arg; do
  case $arg in -out=*) echo '{"remote_plan_format":1,"run_id":"run-1","hostname":"127.0.0.1"}' >"${arg#-out=}"; exit 2;; esac
done`)
	f.commitUnit("", singleResource)
	assert.Contains(t, f.planExpectingFailure(f.newRun("app")).Detail, "created a remote run")
}
