// Package e2e contains the end-to-end tests, which use the real binary, Gitea, PostgreSQL, Terragrunt and OpenTofu.
package e2e

import (
	"testing"

	"terrace/internal/testutil/testenv"
)

// The units of the test repository's first environment.
const (
	network  = "live/env1/network"
	database = "live/env1/database"
	app1     = "live/env1/app1"
	app2     = "live/env1/app2"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func getConfigPath(unit string) string { return unit + "/terragrunt.hcl" }
