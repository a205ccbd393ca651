package test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/giteatest"
	"terrace/internal/testutil/pgtest"
	"terrace/internal/testutil/testrepo"
	"terrace/vcs"
)

// The probe unit records in its state what a run can access in the pod.
const (
	probeUnit       = "live/env1/witness"
	probeUnitConfig = `include "root" {
  path = find_in_parent_folders("root.hcl")
}

inputs = {
  seen = {
    user   = run_cmd("id", "-u")
    region = get_env("AWS_REGION")
    token  = run_cmd("sh", "-c", "cat /etc/terrace/secrets/gitea_token 2>/dev/null || echo refused")
  }
}
`
	probeUnitModule = `variable "seen" { type = map(string) }
resource "terraform_data" "witness" {}
output "seen" { value = var.seen }
`
)

func TestPod_PlansAndApplies(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	gitea, err := giteatest.Start(ctx)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, gitea.Close()) })
	backend := testrepo.NewBackend()
	t.Cleanup(backend.Close)
	forgeURL, forgeCA := startTLSProxy(t, gitea.URL())

	objects := renderChart(t, "--set=image.repository=terrace,repoAllowlist={*/acme/*},rules.repos[0].repo=*/acme/*,rules.repos[0].approvals=1",
		"--set=gitea.existingSecret=gitea,database.existingSecret=database,privateCA.existingConfigMap=ca,gitea.url="+forgeURL,
		"--set=extraEnv[0].name=AWS_REGION,extraEnv[0].value=nowhere")
	files := map[string]map[string]string{
		"gitea":    {"token": gitea.Token(forgetest.Bot) + "\n", "webhook-secret": forgetest.WebhookSecret},
		"database": {"database-url": pgtest.StartDedicated(t).NewDatabase(t)},
		"ca":       {"ca.crt": forgeCA},
	}
	address := "127.0.0.1:" + findFreePort(t)
	firstPod := startPod(t, objects, files, address)
	for _, probe := range []string{"startupProbe", "livenessProbe", "readinessProbe"} {
		require.Eventually(t, func() bool { return isProbeHealthy(firstPod.getProbeURL(probe)) }, waitTimeout, pollInterval, probe)
	}

	repo, err := gitea.CreateRepo(ctx, forgetest.RepoSpec{
		Files: testrepo.GenerateFiles(testrepo.Options{State: backend.URL}), WebhookURL: "http://" + address + "/webhooks/gitea",
	})
	require.NoError(t, err)
	head, err := gitea.PushCommit(ctx, repo, forgetest.Change{
		Branch: "witness", Files: forgetest.Files{probeUnit + "/terragrunt.hcl": probeUnitConfig, probeUnit + "/main.tf": probeUnitModule},
	})
	require.NoError(t, err)
	pr, err := gitea.OpenPullRequest(ctx, repo, forgetest.PullRequestSpec{Branch: "witness"})
	require.NoError(t, err)
	waitForSuccess := func(name string) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			statuses, err := gitea.GetStatuses(ctx, repo, head)
			require.NoError(t, err)
			comments, err := gitea.ListComments(ctx, pr)
			require.NoError(t, err)
			assert.Equal(t, vcs.Success, statuses[name].State, fmt.Sprint(statuses, comments))
		}, waitTimeout, 5*pollInterval)
	}
	waitForSuccess("terrace/plan")

	writeBlocked, release := backend.BlockWrites(probeUnit)
	require.NoError(t, gitea.SubmitApproval(ctx, pr, forgetest.Reviewer))
	_, err = gitea.CreateComment(ctx, pr, forgetest.Author, "terrace apply")
	require.NoError(t, err)
	select {
	case <-writeBlocked:
	case <-time.After(waitTimeout):
		require.FailNow(t, "the apply did not start")
	}

	// Simulate a rolling upgrade or an autoscaler that stops the pod during the apply.
	firstPod.terminate(t)
	require.Eventually(t, func() bool { return !isProbeHealthy(firstPod.getProbeURL("readinessProbe")) }, waitTimeout, pollInterval)
	assert.True(t, isProbeHealthy(firstPod.getProbeURL("livenessProbe")))
	release()
	require.NoError(t, firstPod.process.Wait())
	assert.Equal(t, map[string]any{"user": "65532", "region": "nowhere", "token": "refused"}, backend.Outputs(probeUnit)["seen"])

	startPod(t, objects, files, address)
	waitForSuccess("terrace/apply")
}

func startTLSProxy(t *testing.T, address string) (proxyURL, certificate string) {
	t.Helper()
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	t.Cleanup(proxy.Close)
	return proxy.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw}))
}

func isProbeHealthy(probe string) bool {
	response, err := http.Get(probe)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
