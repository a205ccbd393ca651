package taint_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/internal/taint"
)

func TestIsSecretName(t *testing.T) {
	t.Parallel()
	const secretNames = "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN TF_VAR_db_password TF_TOKEN_example_id DD_API_KEY SOPS_AGE_KEY"
	for name := range strings.FieldsSeq(secretNames) {
		assert.True(t, taint.IsSecretName(name), name)
	}
	for name := range strings.FieldsSeq("PWD PATH AWS_ACCESS_KEY_ID TF_VAR_secret_name TF_VAR_partition_key AWS_WEB_IDENTITY_TOKEN_FILE _") {
		assert.False(t, taint.IsSecretName(name), name)
	}
}

func TestIsSecretEnv(t *testing.T) {
	t.Parallel()
	for pair, expected := range map[string]bool{
		"DB_PASS=prod": true, "DB_PASSWORD_FILE=/run/db": true, "STRIPE=sk_live_1": true, "DBPW=swordfish": true, "LEGACY=old-secret": true,
		"DB_HOST=postgres://app:pw@db/app": true, "SLACK_URL=https://hooks.example.com/T0/B0/x9Y": true, "MYSQL_PWD=a1b2c3d4": true,
		"AWS_REGION=eu-west-1": false, "TARGET=us-gov-east-1": false, "CURRENT=123456789012": false, "TEAM_NAME=Data & AI": false,
		"COLOR=blue": false, "AMI=ami-0123456789abcdef0": false, "VAULT_ADDR=https://vault.example.com:8200": false, "STATE_KEY=prod": false,
		"PWD=/Users/A": false, "EXTRA=": false, "INSTANCE=m5.2xlarge": false,
		"MYSQL_PWD=correct.horse.battery": true, "DBPASS=804913277561": true, "AUTH_SERVER=login.example.com": false,
	} {
		name, value, _ := strings.Cut(pair, "=")
		assert.Equal(t, expected, taint.IsSecretEnv(name, value), pair)
	}
}

func TestIsSecretVariable(t *testing.T) {
	t.Parallel()
	for pair, expected := range map[string]bool{
		"db_password=s3cr3t!": true, "db_password=correct.horse.battery": true, "admin_pw=804913277561": true,
		"rotate_password=true": false, "db_host=db.example.com": false, "db_secret=arn:aws:secretsmanager:eu-west-1:1:secret:db": false,
	} {
		name, value, _ := strings.Cut(pair, "=")
		assert.Equal(t, expected, taint.IsSecretVariable(name, value), pair)
	}
}

func TestIsSecretCommand(t *testing.T) {
	t.Parallel()
	for command, expected := range map[string]bool{
		"--terragrunt-quiet vault read db": true, "--terragrunt-global-cache --terragrunt-quiet git credential fill": true,
		"--terragrunt-quiet dates.sh": true, "--terragrunt-quiet /usr/bin/git rev-parse HEAD": false, "./region.sh": false,
	} {
		assert.Equal(t, expected, taint.IsSecretCommand(strings.Fields(command)), command)
	}
}

func TestCallsSecretSource(t *testing.T) {
	t.Parallel()
	for code, expected := range map[string]bool{
		`a = sops_decrypt_file("a")`: true, `a = get_env("DB_PASS")`: true, `a = get_env(local.name)`: true, `a = get_env("AWS_REGION")`: false,
	} {
		assert.Equal(t, expected, taint.CallsSecretSource([]byte(code), nil), code)
	}
}

func TestFindRemoteStateUses(t *testing.T) {
	t.Parallel()
	actual := taint.FindRemoteStateUses([]byte(`data "terraform_remote_state" "a" {}
locals {
  a = data.terraform_remote_state.a.outputs.host
  b = nonsensitive(data.terraform_remote_state.b[each.key].outputs["password"])
  c = lookup(data.terraform_remote_state.c.outputs, "password")
  d = sensitive(data.terraform_remote_state.d.outputs.password)
}`))
	assert.Equal(t, []taint.RemoteStateUse{{"a", "host"}, {"b", "password"}, {"c", taint.AnyOutput}}, actual)
}

func TestListEncodings_MatchesBase64AtAnyOffset(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"", "a", "ab", "user:"} {
		text := base64.StdEncoding.EncodeToString([]byte(prefix + "the-password@host"))
		assert.True(t, slices.ContainsFunc(taint.ListEncodings("the-password"), func(encoding string) bool {
			return len(encoding) >= 15 && strings.Contains(text, encoding)
		}), prefix)
	}
}
