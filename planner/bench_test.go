package planner_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"terrace/planner"
)

// buildLargeTree returns environments that each have a network, a database and 48 apps. Every app's file is distinct.
func buildLargeTree(unitCount int) fileTree {
	files := parseTree(`
-- root.hcl --
locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "/state/${path_relative_to_include()}/terraform.tfstate" }
}
inputs = {
  env  = local.env.name
  tags = yamldecode(file("${get_parent_terragrunt_dir()}/tags.yaml"))
}
-- tags.yaml --
team: platform
-- modules/label/main.tf --
output "name" { value = "label" }
-- modules/service/main.tf --
variable "name" {}
module "label" { source = "../label" }
output "id" { value = var.name }
`)
	const commonConfig = "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\nterraform {\n  source = \"${get_repo_root()}/modules//service\"\n}\n"
	formatDependency := func(name string) string {
		return fmt.Sprintf("dependency %q {\n  config_path  = \"../%[1]s\"\n  mock_outputs = { id = \"mock\" }\n}\n", name)
	}
	for env := range unitCount / 50 {
		dir := fmt.Sprint("live/env", env)
		files[dir+"/env.hcl"] = fmt.Sprintf("locals {\n  name = \"env%d\"\n}\n", env)
		files[dir+"/network/terragrunt.hcl"] = commonConfig
		files[dir+"/database/terragrunt.hcl"] = commonConfig + formatDependency("network") + "inputs = { name = dependency.network.outputs.id }\n"
		for app := range 48 {
			files[fmt.Sprint(dir, "/app", app, "/terragrunt.hcl")] = commonConfig + formatDependency("network") + formatDependency("database") + fmt.Sprintf(
				"inputs = {\n  name = \"app%d-%d\"\n  network = dependency.network.outputs.id\n  database = dependency.database.outputs.id\n}\n", env, app)
		}
	}
	return files
}

// BenchmarkAffected edits one network. A cold planner corresponds to the CLI, and a warm one to the server.
func BenchmarkAffected(b *testing.B) {
	for _, unitCount := range []int{2000, 20000} {
		for _, cacheState := range []string{"cold", "warm"} {
			b.Run(fmt.Sprintf("%d/%s", unitCount, cacheState), func(b *testing.B) {
				const editedFile = "live/env0/network/terragrunt.hcl"
				repo, base := newRepo(b), buildLargeTree(unitCount)
				commits := commitTrees(b, repo, base, base.override(editedFile, base[editedFile]+"inputs = { name = \"edited\" }\n"))
				p := planner.New(planner.Options{})
				runQuery := func() {
					result, err := p.FindAffected(b.Context(), repo, planner.Query{Base: commits[0], Head: commits[1]})
					require.NoError(b, err)
					require.Len(b, result.Units, 50)
				}
				if cacheState == "warm" {
					runQuery()
				}
				b.ReportAllocs()
				for b.Loop() {
					if cacheState == "cold" {
						p = planner.New(planner.Options{})
					}
					runQuery()
				}
			})
		}
	}
}
