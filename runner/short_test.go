//go:build !long

package runner_test

var toolsets = []toolset{{"bin/terragrunt", "env/bin/tofu"}}
