package planner_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"terrace/planner"
)

func formatRemoteState(backend, config string) string {
	return fmt.Sprintf("%sremote_state {\nbackend = %q\nconfig = { %s }\n}\n", remoteSource, backend, config)
}

func formatTerraformBlock(nestedBlock string) string {
	return "terraform {\nsource = \"tfr:///a/b/c\"\n" + nestedBlock + "\n}\n"
}

func TestFindAffected_SharedState(t *testing.T) {
	t.Parallel()
	const refused, planned, independent = "refused", "planned", "independent"
	s3State := formatRemoteState("s3", `bucket = "b", key = "env:/dev/app"`)
	formatS3Unit := func(config, nestedBlock string) string {
		return formatTerraformBlock(nestedBlock) + formatRemoteState("s3", config)[len(remoteSource):]
	}
	formatArguments := func(attribute string) string {
		return "extra_arguments \"x\" {\ncommands = [\"init\", \"plan\"]\n" + attribute + "\n}"
	}
	for name, c := range map[string]struct{ first, second, expected string }{
		"same key":        {s3State, formatRemoteState("s3", `bucket = "b", key = "env:/dev//app", region = "x"`), refused},
		"other key":       {s3State, formatRemoteState("s3", `bucket = "b", key = "other"`), independent},
		"other bucket":    {s3State, formatRemoteState("s3", `bucket = "c", key = "env:/dev/app"`), independent},
		"other endpoint":  {s3State, formatRemoteState("s3", `bucket = "b", key = "env:/dev/app", endpoints = { s3 = "http://minio.test" }`), independent},
		"unknown bucket":  {s3State, formatRemoteState("s3", `bucket = get_aws_account_id(), key = "env:/dev/app"`), planned},
		"workspace":       {s3State, formatS3Unit(`bucket = "b", key = "app"`, formatArguments(`env_vars = { TF_WORKSPACE = "dev" }`)), refused},
		"other workspace": {s3State, formatS3Unit(`bucket = "b", key = "env:/dev/app"`, formatArguments(`env_vars = { TF_WORKSPACE = "a" }`)), independent},
		"flag":            {s3State, formatS3Unit(`bucket = "b", key = "x"`, formatArguments(`arguments = ["-backend-config=key=env:/dev/app"]`)), refused},
		"flag with file":  {s3State, formatS3Unit(`bucket = "b"`, formatArguments(`arguments = ["-backend-config=../state.hcl"]`)), refused},
		"flag in a variable": {
			s3State, formatS3Unit(`bucket = "b"`, formatArguments(`env_vars = { TF_CLI_ARGS_init = "-backend-config 'key=env:/dev/app'" }`)), refused,
		},
		"workspace hook": {
			s3State, formatS3Unit(`bucket = "b", key = "env:/dev/app"`, "before_hook \"w\" {\nexecute = [\"sh\", \"../select.sh\"]\n}"), planned,
		},
		"gcs":   {formatRemoteState("gcs", `bucket = "b", prefix = "app"`), formatRemoteState("gcs", `bucket = "b", prefix = "app/"`), refused},
		"http":  {formatRemoteState("http", `address = "https://a.test/s"`), formatRemoteState("http", `address = "https://u:p@A.test:443/s/"`), refused},
		"pg":    {formatRemoteState("pg", `conn_str = "postgres://a:x@db.test/s"`), formatRemoteState("pg", `conn_str = "postgres://b:y@db.test/s"`), refused},
		"local": {formatRemoteState("local", `path = "/srv/a.tfstate"`), formatRemoteState("local", `path = "/srv/./a.tfstate"`), refused},
		"relative local path": {
			formatRemoteState("local", `path = "a.tfstate"`), formatRemoteState("local", `path = "a.tfstate"`), independent,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			base := fileTree{"a/terragrunt.hcl": c.first, "state.hcl": `key = "env:/dev/app"`, "select.sh": "tofu workspace select b"}
			result := findAffected(t, base, base.override("b/terragrunt.hcl", c.second), planner.Query{})
			expectedUnits := []string{"0 direct a", "0 direct b"}
			if c.expected == independent {
				expectedUnits = expectedUnits[1:]
			}
			assert.Equal(t, expectedUnits, summarizeResult(result))
			for _, u := range result.Units {
				if c.expected != refused {
					assert.Empty(t, u.Problems)
				} else if assert.Len(t, u.Problems, 1) {
					assert.Contains(t, u.Problems[0].Cause, "a and b use the same state")
				}
			}
		})
	}
}

func TestFindAffected_MovedUnitKeepsItsState(t *testing.T) {
	t.Parallel()
	config := formatRemoteState("s3", `bucket = "b", key = "app"`)
	result := findAffected(t, fileTree{"a/terragrunt.hcl": config}, fileTree{"b/terragrunt.hcl": config}, planner.Query{})
	assert.Equal(t, []string{"- removed a", "0 direct b"}, summarizeResult(result))
	for _, u := range result.Units {
		assert.Empty(t, u.Problems)
	}
}

func TestFindAffected_FollowsRemoteState(t *testing.T) {
	t.Parallel()
	formatRoot := func(key, code string) string {
		return fmt.Sprintf("terraform {\nbackend \"s3\" {\nbucket = \"b\"\nkey = %q\n}\n}\n%s\n", key, code)
	}
	formatCall := func(key string) string {
		return fmt.Sprintf("module \"m\" {\nsource = \"../reader\"\nkey = %q\n}", key)
	}
	base := fileTree{
		"net/main.tf": formatRoot("net", ""), "app/main.tf": formatRoot("app", formatCall("net")),
		"other/main.tf":  formatRoot("other", formatCall("other")),
		"reader/main.tf": "variable \"key\" {}\ndata \"terraform_remote_state\" \"s\" {\nbackend = \"s3\"\nconfig = { bucket = \"b\", key = var.key }\n}\n",
	}
	result := findAffected(t, base, base.override("net/outputs.tf", `output "a" { value = 1 }`), planner.Query{})
	assert.Equal(t, []string{"1 dependent app", "0 direct net"}, summarizeResult(result))

	result = findAffected(t, base, base.override("net/cycle.tf", formatCall("app")), planner.Query{})
	for _, u := range result.Units {
		assert.Empty(t, u.Problems, "units may read each other's state")
	}
}
