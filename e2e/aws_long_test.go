//go:build long

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"terrace/internal/testutil/awstest"
	"terrace/internal/testutil/forgetest"
	"terrace/internal/testutil/testenv"
	"terrace/vcs"
)

const (
	lockfileSetting = "use_lockfile = true"

	heldLockID = "7d1e7c52-0b6f-4c0e-9a55-3f2b8c1d4e6a"
	// OpenTofu deletes a DynamoDB lock only if its JSON is byte for byte what OpenTofu would write.
	heldLockInfo = `{"ID":"` + heldLockID + `","Operation":"OperationTypeApply","Info":"","Who":"someone@laptop",` +
		`"Version":"1.11.5","Created":"2027-01-01T00:00:00Z","Path":"` + stateBucket + `/dns/state.json"}`
)

func approveAndApply(pr *testenv.PullRequest) string {
	pr.Approve()
	return pr.RunCommand("terrace apply")
}

func TestAWS_Lockfile(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			aws := awstest.Start(t)
			aws.PutS3Resource("/"+stateBucket, "")
			env := newAWSEnv(t, aws, tool, newS3RootConfig(stateBucket, lockfileSetting))
			pr := env.OpenPullRequest(newDataUnit("dns", "first"))
			pr.WaitForPlanSuccess()
			pr.Approve()
			pr.Apply()
			assert.Contains(t, string(getS3State(t, aws, stateBucket, "dns")), "first")

			const lockPath = "/" + stateBucket + "/dns/state.json.tflock"
			aws.PutS3Resource(lockPath, heldLockInfo)
			assertForceUnlockIsRequired(t, aws, pr, func() bool {
				_, exists := aws.GetResource("s3", lockPath)
				return exists
			})
		})
	}
}

func TestAWS_LockTable(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"tofu", "terraform"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			aws := awstest.Start(t)
			aws.PutS3Resource("/"+stateBucket, "")
			env := newAWSEnv(t, aws, tool, newS3RootConfig(stateBucket, lockTableSetting))
			pr := env.OpenPullRequest(newDataUnit("dns", "first"))
			// A plan takes no lock, so for a unit without state only the apply needs the table.
			pr.WaitForPlanSuccess()
			reply := approveAndApply(pr)
			t.Log(reply)
			assert.Contains(t, reply, "The state lock table does not exist")
			require.Contains(t, reply, "`terrace bootstrap -d dns`")

			pr.RunCommand("terrace bootstrap -d dns")
			pr.WaitForComment("Lock table: " + lockTable)
			pr.WaitForPlanSuccess()
			require.Contains(t, approveAndApply(pr), "Applied 1 unit")
			pr.WaitForPlanSuccess()
			pr.Approve()
			pr.Apply()
			assert.Contains(t, string(getS3State(t, aws, stateBucket, "dns")), "first")

			lockID := awstest.Object{"S": stateBucket + "/dns/state.json"}
			aws.CallJSON("dynamodb", "PutItem", awstest.Object{
				"TableName": lockTable, "Item": awstest.Object{"LockID": lockID, "Info": awstest.Object{"S": heldLockInfo}},
			})
			assertForceUnlockIsRequired(t, aws, pr, func() bool {
				return aws.CallJSON("dynamodb", "GetItem", awstest.Object{"TableName": lockTable, "Key": awstest.Object{"LockID": lockID}}) != "{}"
			})
		})
	}
}

// assertForceUnlockIsRequired changes the unit dns, whose state is locked with heldLockID, and asserts
// that the change is applied only after an approved force-unlock.
func assertForceUnlockIsRequired(t *testing.T, aws *awstest.Server, pr *testenv.PullRequest, isLocked func() bool) {
	t.Helper()
	pr.Push(newDataUnit("dns", "second"))
	pr.WaitForPlanSuccess()
	reply := approveAndApply(pr)
	t.Log(reply)
	require.Contains(t, reply, "Error acquiring the state lock")
	assert.Contains(t, reply, "`terrace force-unlock -d dns "+heldLockID+"`")

	pr.RunCommand("terrace force-unlock -d dns " + heldLockID)
	t.Log(pr.WaitForComment("Would remove this lock", "someone@laptop"))
	pr.WaitForPlanSuccess()
	require.True(t, isLocked())
	require.Contains(t, approveAndApply(pr), "Applied 1 unit")
	require.False(t, isLocked())
	assert.NotContains(t, string(getS3State(t, aws, stateBucket, "dns")), "second")

	pr.WaitForPlanSuccess()
	pr.Approve()
	pr.Apply()
	assert.Contains(t, string(getS3State(t, aws, stateBucket, "dns")), "second")
	assert.False(t, isLocked())
}

func TestAWS_BootstrapWithDependency(t *testing.T) {
	t.Parallel()
	aws := awstest.Start(t)
	files := newS3RootConfig("acme-${path_relative_to_include()}", lockfileSetting)
	env := newAWSEnv(t, aws, "tofu", files)
	env.PushMain(newDataUnit("network", "10.0.0.0/16"))
	files = newDataUnit("app", "first")
	files[getConfigPath("app")] += `dependency "network" { config_path = "../network" }
inputs = { cidr = dependency.network.outputs.value }
`
	pr := env.OpenPullRequest(files)
	comment := pr.WaitForPlanStatus(vcs.Failure)
	t.Log(comment)
	require.Contains(t, comment, "`terrace bootstrap -d network`")

	aws.PutS3Resource("/acme-network", "")
	env.ApplyDirectly(newDataUnit("network", "10.0.0.0/16"), "network")
	pr.RunCommand("terrace plan")
	pr.WaitForComment("`terrace bootstrap -d app`")
	pr.RunCommand("terrace bootstrap -d app")
	pr.WaitForComment("State bucket: acme-app")
	pr.WaitForPlanSuccess()
	require.Contains(t, approveAndApply(pr), "Applied 1 unit")
	_, exists := aws.GetResource("s3", "/acme-app")
	assert.True(t, exists)
	assert.Contains(t, pr.WaitForPlanSuccess(), "1 to add")
}

// The unit assumes a role in another account and uses a module pinned by a git tag. It imports a resource, changes it, and is removed.
func TestAWS_ResourceLifecycleWithAssumedRole(t *testing.T) {
	t.Parallel()
	const accountID, parameter = "111122223333", "/app/setting"
	aws := awstest.Start(t)
	account := aws.WithAccount(accountID)
	account.PutS3Resource("/"+stateBucket, "")
	account.CallJSON("ssm", "PutParameter", awstest.Object{"Name": parameter, "Type": "String", "Value": "manual"})
	env := newAWSEnv(t, aws, "terraform", newS3RootConfig(stateBucket, lockfileSetting))

	defaultBranchFiles := forgetest.Files{"parameter/main.tf": "# No resources.\n"}
	modules, err := env.Forge.CreateRepo(t.Context(), forgetest.RepoSpec{Public: true, Files: defaultBranchFiles})
	require.NoError(t, err)
	release := forgetest.Change{Files: forgetest.Files{"parameter/main.tf": parameterModule}}
	_, err = testenv.GetGitea(t).PushToRef(t.Context(), forgetest.Author, modules, release, "refs/tags/v1.0.0")
	require.NoError(t, err)
	pr := env.OpenPullRequest(forgetest.Files{getConfigPath("app"): includeRoot + fmt.Sprintf(`iam_role = "arn:aws:iam::%s:role/deployer"
terraform { source = "git::%s/%s.git//parameter?ref=v1.0.0" }
inputs = { value = "managed" }
`, accountID, env.Forge.URL(), modules.Name)})
	assert.Contains(t, pr.WaitForPlanSuccess(), "1 to add")

	pr.RunCommand("terrace import -d app aws_ssm_parameter.this " + parameter)
	assert.Contains(t, pr.WaitForComment("1 to import"), "This operation only imports")
	pr.WaitForPlanSuccess()
	require.Contains(t, approveAndApply(pr), "Applied 1 unit")
	assert.Contains(t, string(getS3State(t, account, stateBucket, "app")), accountID+":parameter"+parameter)
	assert.Equal(t, "manual", account.GetParameter(parameter))

	assert.Contains(t, pr.WaitForPlanSuccess(), "1 to change")
	pr.Approve()
	pr.Apply()
	assert.Equal(t, "managed", account.GetParameter(parameter))
	assert.Empty(t, aws.GetParameter(parameter), "the parameter was created in the server's own account")
	pr.Merge()

	removal := env.OpenPullRequestWith(forgetest.Change{Delete: []string{"app"}}, forgetest.PullRequestSpec{})
	removal.WaitForComment("1 to destroy", "`terrace apply --destroy-removed`")
	assert.NotContains(t, removal.WaitForPlanSuccess(), "`terrace apply`")
	removal.Approve()
	require.Contains(t, removal.RunCommand("terrace apply --destroy-removed"), "Applied 1 unit")
	removal.WaitForApplyStatus(vcs.Success)
	assert.Empty(t, account.GetParameter(parameter))
	assert.Empty(t, getS3State(t, account, stateBucket, "app").Resources())
}

func TestAWS_FiveUnitEnvironment(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/aws-environment.txtar")
	require.NoError(t, err)
	files := forgetest.Files{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	aws := awstest.Start(t)
	aws.PutS3Resource("/"+stateBucket, "")
	env := newAWSEnv(t, aws, "tofu", nil)
	pr := env.OpenPullRequest(files)
	t.Log(pr.WaitForPlanSuccess())
	require.Contains(t, approveAndApply(pr), "Applied 5 units")
	pr.WaitForApplyStatus(vcs.Success)

	body, exists := aws.GetResource("lambda", "/2015-03-31/functions/live-dev-worker/configuration")
	require.True(t, exists)
	var function struct {
		Role      string `json:"Role"`
		VPCConfig struct {
			SubnetIDs        []string `json:"SubnetIds"`
			SecurityGroupIDs []string `json:"SecurityGroupIds"`
		} `json:"VpcConfig"`
	}
	require.NoError(t, json.Unmarshal([]byte(body), &function))
	assert.Equal(t, "arn:aws:iam::"+awstest.DefaultAccountID+":role/live-dev-role", function.Role)
	require.Len(t, function.VPCConfig.SubnetIDs, 2)
	require.Len(t, function.VPCConfig.SecurityGroupIDs, 1)

	subnets := aws.CallQuery("ec2", url.Values{
		"Action": {"DescribeSubnets"}, "SubnetId.1": function.VPCConfig.SubnetIDs[:1], "SubnetId.2": function.VPCConfig.SubnetIDs[1:],
	})
	assert.Contains(t, subnets, "10.0.0.0/24")
	assert.Contains(t, subnets, "10.0.1.0/24")
	group := aws.CallQuery("ec2", url.Values{"Action": {"DescribeSecurityGroups"}, "GroupId.1": function.VPCConfig.SecurityGroupIDs})
	assert.Contains(t, group, "live-dev-firewall")
	assert.Contains(t, group, "10.0.0.0/16")
	assert.Contains(t, aws.CallJSON("sqs", "ListQueues", awstest.Object{}), "/live-dev-queue")
	policy, err := url.QueryUnescape(aws.CallQuery("iam",
		url.Values{"Action": {"GetRolePolicy"}, "RoleName": {"live-dev-role"}, "PolicyName": {"consume"}}))
	require.NoError(t, err)
	assert.Contains(t, policy, "arn:aws:sqs:"+awstest.Region+":"+awstest.DefaultAccountID+":live-dev-queue")

	pr.Merge()
	assertCommentEditPlansNothing(t, env, files)
}
