package e2e

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"terrace/internal/testutil/awstest"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/internal/testutil/testrepo"
	"terrace/vcs"
)

const (
	stateBucket = "acme-state"
	lockTable   = "acme-locks"

	lockTableSetting = `dynamodb_table = "` + lockTable + `"`

	includeRoot = "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n"

	parameterModule = `variable "value" { type = string }
resource "aws_ssm_parameter" "this" {
  name           = "/app/setting"
  type           = "String"
  insecure_value = var.value
}
`
)

// newAWSEnv starts a server that runs tool against aws, for a repository that contains files and no units.
func newAWSEnv(t *testing.T, aws *awstest.Server, tool string, files forgetest.Files) *testenv.Env {
	t.Helper()
	return testenv.New(t, testenv.Options{
		Env: append([]string{"TERRACE_TOOL=" + tool}, aws.Env...), Files: files, Omit: []string{"live", "modules"},
	})
}

// newS3RootConfig returns a root.hcl with an S3 backend. bucket is an HCL string template, and lockSetting an HCL attribute.
func newS3RootConfig(bucket, lockSetting string) forgetest.Files {
	return forgetest.Files{"root.hcl": fmt.Sprintf(`remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
  config = {
    bucket = "%s"
    key    = "${path_relative_to_include()}/state.json"
    region = %q
    %s

    # Moto serves plain HTTP, which the default bucket policy denies.
    skip_bucket_enforced_tls = true
  }
}
`, bucket, awstest.Region, lockSetting)}
}

// newDataUnit returns the files of a unit in unitDir, without providers, that stores value and has it as the output "value".
func newDataUnit(unitDir, value string) forgetest.Files {
	return forgetest.Files{getConfigPath(unitDir): includeRoot, unitDir + "/main.tf": newResourceCode(value)}
}

func getS3State(t *testing.T, aws *awstest.Server, bucket, unitDir string) testrepo.State {
	t.Helper()
	state, exists := aws.GetResource("s3", "/"+bucket+"/"+unitDir+"/state.json")
	require.True(t, exists, "bucket %s has no state for %s", bucket, unitDir)
	return testrepo.State(state)
}

func TestAWS_FirstUseWithoutBucket(t *testing.T) {
	t.Parallel()
	const bucket = stateBucket + "-" + awstest.DefaultAccountID
	aws := awstest.Start(t)
	env := newAWSEnv(t, aws, "tofu", newS3RootConfig(stateBucket+"-${get_aws_account_id()}", lockTableSetting))
	files := forgetest.Files{"app/main.tf": parameterModule, getConfigPath("app"): includeRoot + `
dependency "network" { config_path = "../network" }
inputs = { value = dependency.network.outputs.value }
`}
	maps.Copy(files, newDataUnit("dns", "example.test"))
	maps.Copy(files, newDataUnit("network", "10.0.0.0/16"))
	pr, otherPR := env.OpenPullRequest(files), env.OpenPullRequest(newDataUnit("audit", "enabled"))

	comment := pr.WaitForPlanStatus(vcs.Failure)
	t.Log(comment)
	assert.Contains(t, comment, "The state bucket does not exist")
	require.Contains(t, comment, "`terrace bootstrap -d dns`")
	assert.Contains(t, otherPR.WaitForPlanStatus(vcs.Failure), "`terrace bootstrap -d audit`")

	pr.RunCommand("terrace bootstrap -d dns")
	comment = pr.WaitForComment("create the state backend")
	t.Log(comment)
	assert.Contains(t, comment, "State bucket: "+bucket)
	assert.Contains(t, comment, "Lock table: "+lockTable)
	assert.Contains(t, pr.RunCommand("terrace apply"), "needs an approval")
	_, exists := aws.GetResource("s3", "/"+bucket)
	require.False(t, exists, "the bucket was created before the bootstrap was approved")

	pr.Approve()
	reply := pr.RunCommand("terrace apply")
	t.Log(reply)
	require.Contains(t, reply, "Applied 1 unit")
	assert.Contains(t, aws.CallJSON("dynamodb", "ListTables", awstest.Object{}), lockTable)
	t.Log(pr.WaitForComment("Plan for 3 units: 3 to add"))
	otherPR.WaitForComment("1 to add")
	assert.Contains(t, pr.RunCommand("terrace apply"), "approved before these changes were published")

	pr.Approve()
	pr.Apply()
	assert.Equal(t, "10.0.0.0/16", aws.GetParameter("/app/setting"))
	assert.Equal(t, []string{"aws_ssm_parameter.this"}, getS3State(t, aws, bucket, "app").Resources())
	assert.Contains(t, string(getS3State(t, aws, bucket, "dns")), "example.test")
}
