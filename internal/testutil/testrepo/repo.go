// Package testrepo generates Terragrunt repositories that plan and apply without a cloud provider, and serves their
// state backend.
//
// Each environment live/envN has a network, a database that depends on it, and apps app1, app2, … that depend on
// both. The network's cidr and the database's host are known at plan time. The network's id is known only after apply.
package testrepo

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// Options configures the size and the state backend of a repository.
type Options struct {
	State     string   // An absolute directory path, or the URL of a Backend.
	Envs      int      // Number of environments; 0 means 1.
	Apps      int      // Number of apps in each environment.
	Providers []string // Any of "random", "tls" and "null"; each adds a resource to every unit.
	NoMocks   bool     // Omits mock_outputs from the dependency blocks.
}

// GenerateFiles returns the file contents, keyed by path in the repository.
func GenerateFiles(o Options) map[string]string {
	files := map[string]string{
		".gitignore":            ".terragrunt-cache/\n",
		"README.md":             "An estate that needs no cloud.\n",
		"root.hcl":              o.renderRootConfig(),
		"tags.yaml":             "team: platform\n",
		"modules/label/main.tf": labelModule,
	}
	for name, text := range map[string]string{"network": networkModule, "database": databaseModule, "app": appModule} {
		files["modules/"+name+"/main.tf"] = sharedVariables + text + o.renderExtraResources()
	}
	for n := range max(o.Envs, 1) {
		maps.Copy(files, o.renderEnvironment(fmt.Sprint("env", n+1)))
	}
	return files
}

// WriteFiles writes files under dir, creating parent directories as needed.
func WriteFiles(dir string, files map[string]string) error {
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (o Options) renderRootConfig() string {
	const unit = "/${path_relative_to_include()}"
	if strings.HasPrefix(o.State, "http") {
		const settings = "address        = %[1]q\n    lock_address   = %[1]q\n    unlock_address = %[1]q"
		return fmt.Sprintf(rootConfig, "http", fmt.Sprintf(settings, o.State+unit))
	}
	return fmt.Sprintf(rootConfig, "local", fmt.Sprintf("path = %q", o.State+unit+"/terraform.tfstate"))
}

func (o Options) renderEnvironment(name string) map[string]string {
	dir := "live/" + name
	network := o.renderDependency("network", `{ id = "mock-network-id", cidr = "0.0.0.0/0" }`)
	database := o.renderDependency("database", `{ host = "mock-database-host" }`)
	files := map[string]string{
		dir + "/env.hcl":                fmt.Sprintf("locals {\n  name = %q\n}\n", name),
		dir + "/network/terragrunt.hcl": renderUnitConfig("network", "", `cidr = "10.0.0.0/16"`),
		dir + "/database/terragrunt.hcl": renderUnitConfig("database", network,
			"network_id = dependency.network.outputs.id",
			`size = "small"`),
	}
	for n := range o.Apps {
		app := fmt.Sprint("app", n+1)
		files[dir+"/"+app+"/terragrunt.hcl"] = renderUnitConfig("app", network+database,
			fmt.Sprintf("name = %q", app),
			"replicas = 1",
			"allowed_cidr = dependency.network.outputs.cidr",
			"database_host = dependency.database.outputs.host")
	}
	return files
}

func (o Options) renderDependency(name, mocks string) string {
	block := fmt.Sprintf("dependency %q {\n  config_path  = \"../%[1]s\"\n", name)
	if !o.NoMocks {
		block += "  mock_outputs = " + mocks + "\n"
	}
	return block + "}\n\n"
}

func (o Options) renderExtraResources() string {
	var text strings.Builder
	for _, provider := range o.Providers {
		resource, ok := providerResources[provider]
		if !ok {
			panic("testrepo: no resource for provider " + provider)
		}
		text.WriteString("\n" + resource + "\n")
	}
	return text.String()
}

func renderUnitConfig(module, dependencies string, inputs ...string) string {
	return fmt.Sprintf(unitTemplate, module, dependencies, strings.Join(inputs, "\n  "))
}
