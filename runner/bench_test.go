package runner_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/testrepo"
	"terrace/internal/testutil/testtools"
	"terrace/internal/tfplan"
	"terrace/internal/unit"
	"terrace/runner"
)

// BenchmarkPlan plans a unit with two providers and two upstreams whose outputs need no read.
func BenchmarkPlan(b *testing.B) {
	f := newFixture(b)
	f.options.SelfPath = testtools.BuildTerrace(b)
	f.commit(testrepo.GenerateFiles(testrepo.Options{State: f.backend.URL, Apps: 1, Providers: []string{"random", "tls"}}))
	run := f.newRun("live/env1/app1")
	run.server.resolveOutputs = func(unit.ID) (tfplan.Outputs, error) { return tfplan.Outputs{}, nil }
	f.plan(run)
	for b.Loop() {
		f.plan(run)
	}
}

// BenchmarkPlan_AWSProvider plans a new queue with the very large AWS provider, configured to make no API calls.
func BenchmarkPlan_AWSProvider(b *testing.B) {
	f := newFixture(b)
	f.options.SelfPath = testtools.BuildTerrace(b)
	cliConfig := fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}", testtools.FindAWSProviderMirror(b))
	require.NoError(b, os.WriteFile(filepath.Join(f.makeDir("config"), "cli.tfrc"), cliConfig, 0o600))
	f.commitUnit("", `
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "none"
  secret_key                  = "none"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
  endpoints {
    sqs = "http://127.0.0.1:1"
    sts = "http://127.0.0.1:1"
  }
}
resource "aws_sqs_queue" "x" { name = "x" }`)
	run := f.newRun("app")
	require.Contains(b, f.plan(run).Text, "aws_sqs_queue.x")
	for b.Loop() {
		f.plan(run)
	}
}

// BenchmarkPlan_GigabyteOfOutput reports the memory that the process obtained from the OS.
func BenchmarkPlan_GigabyteOfOutput(b *testing.B) {
	f := newFixture(b)
	f.options.Secrets = []string{"forge-token-value"}
	f.commitUnit("", singleResource)
	run := f.newRun("app")
	run.server.log = io.Discard
	run.BeforeHooks = []runner.Hook{{Name: "noisy", Command: "yes a line of output | head -c 500000000; head -c 500000000 /dev/zero"}}
	for b.Loop() {
		require.Less(b, len(f.plan(run).Hooks[0].Output), 1<<20)
	}
	var memStats runtime.MemStats
	runtime.ReadMemStats(&memStats)
	b.ReportMetric(float64(memStats.Sys)/1e6, "MB")
}
