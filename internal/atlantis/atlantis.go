// Package atlantis converts Atlantis configuration to Terrace configuration, and reports each key that it does not
// migrate.
package atlantis

import (
	"fmt"
	"io/fs"
	"maps"
	"reflect"

	"github.com/goccy/go-yaml"

	"terrace/internal/config/repoconfig"
	"terrace/internal/config/yamlfile"
)

// Source is an Atlantis configuration file. The zero Source means that there is no file.
type Source struct {
	Name string
	Data []byte
}

// Result is the output of Migrate. RepoFile or RulesFile is nil if Terrace's defaults suffice.
type Result struct {
	RepoFile, RulesFile []byte
	Notes               Notes
}

type migration struct {
	repository fs.FS
	workflows  map[string]workflow
	// defaultWorkflow is the workflow that repos.yaml assigns to every repository.
	defaultWorkflow string
	notes           Notes
}

// Migrate converts repoSource (atlantis.yaml) and serverSource (repos.yaml). It reads repository to distinguish
// Terragrunt units from root modules without Terragrunt.
func Migrate(repository fs.FS, repoSource, serverSource Source) (Result, error) {
	m := &migration{repository: repository, workflows: map[string]workflow{}, defaultWorkflow: "default"}
	var repo repoConfig
	var server serverConfig
	if err := m.decodeSource(repoSource, &repo); err != nil {
		return Result{}, err
	}
	if err := m.decodeSource(serverSource, &server); err != nil {
		return Result{}, err
	}
	maps.Copy(m.workflows, server.Workflows)
	maps.Copy(m.workflows, repo.Workflows)
	m.reportWorkflows()

	rulesFile, err := encodeYAML(m.convertServerConfig(server))
	if err != nil {
		return Result{}, err
	}
	repoFile, err := encodeYAML(m.convertRepoConfig(repo))
	if err != nil {
		return Result{}, err
	}
	if _, err := repoconfig.Parse(repoFile); err != nil {
		return Result{}, fmt.Errorf("%s converts to an invalid terrace.yaml: %w", repoSource.Name, err)
	}
	return Result{RepoFile: repoFile, RulesFile: rulesFile, Notes: m.notes}, nil
}

func (m *migration) decodeSource(source Source, config any) error {
	doc, err := yamlfile.Parse(source.Name, source.Data)
	if err != nil {
		return err
	}
	var keys map[string]any
	if err := doc.DecodeKnownKeys(&keys); err != nil {
		return err
	}
	m.reportKeys(keys, "")
	return doc.DecodeKnownKeys(config)
}

func encodeYAML(file any) ([]byte, error) {
	if reflect.ValueOf(file).IsZero() {
		return nil, nil
	}
	data, err := yaml.MarshalWithOptions(file, yaml.IndentSequence(true))
	if err != nil {
		return nil, fmt.Errorf("encode the configuration as YAML: %w", err)
	}
	return data, nil
}
