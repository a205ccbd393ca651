package runner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"terrace/internal/unit"
	"terrace/runner/bundle"
)

// loggedRequest is a request for an upstream's outputs, from Terragrunt's debug log. Both fields are absolute file
// paths.
type loggedRequest struct{ config, upstream string }

// renderedBlock is a dependency block as returned by read_terragrunt_config.
type renderedBlock struct {
	Path            string                     `json:"config_path"`
	Enabled         *bool                      `json:"enabled"`
	Skip            bool                       `json:"skip"`
	Mocks           map[string]json.RawMessage `json:"mock_outputs"`
	AllowedCommands []string                   `json:"mock_outputs_allowed_terraform_commands"`
	Strategy        unit.MockMerge             `json:"mock_outputs_merge_strategy_with_state"`
	MergeWithState  bool                       `json:"mock_outputs_merge_with_state"`
	// UnknownAttributes names the attributes that are set and have no field in this struct.
	UnknownAttributes []string `json:"-"`
}

// UnmarshalJSON also fills in UnknownAttributes.
func (b *renderedBlock) UnmarshalJSON(data []byte) error {
	type plainBlock renderedBlock
	var attributes map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(data, (*plainBlock)(b)), json.Unmarshal(data, &attributes)); err != nil {
		return fmt.Errorf("decode a dependency block: %w", err)
	}
	knownAttributes := []string{
		"name", "config_path", "enabled", "skip", "mock_outputs", "mock_outputs_allowed_terraform_commands",
		"mock_outputs_merge_strategy_with_state", "mock_outputs_merge_with_state",
	}
	zeroValues := []string{"null", "false", `""`, "[]", "{}"}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if !slices.Contains(knownAttributes, name) && !slices.Contains(zeroValues, string(attributes[name])) {
			b.UnknownAttributes = append(b.UnknownAttributes, name)
		}
	}
	return nil
}

// reportDependencies adds the declared mocks and the dependency blocks to the result, and returns the run's final
// error. They are also reported after a Failure, which a mock may have caused or which may contain a secret.
func (r *run) reportDependencies(ctx context.Context, runErr error) error {
	_, isFailure := errors.AsType[*Failure](runErr)
	wasEvaluated := r.lastSession != nil && (runErr == nil || isFailure || errors.Is(runErr, errInspectionDone))
	if !wasEvaluated {
		return runErr
	}
	var err error
	if r.result.DeclaredMocks, err = r.probeMocks(ctx); err != nil && !isFailure {
		return err
	}
	if r.spec.ReportBlocks {
		if r.result.DependencyBlocks, err = r.listDependencyBlocks(ctx); err != nil && !isFailure {
			return err
		}
	}
	return runErr
}

// listDependencyBlocks returns the dependency blocks that caused the output requests of the last session, as a non-nil
// slice. `terragrunt render` is not sufficient: it omits the blocks of files that are read, and evaluates for a
// different command.
func (r *run) listDependencyBlocks(ctx context.Context) ([]unit.Dependency, error) {
	s := r.lastSession
	requests := slices.SortedFunc(maps.Keys(s.log.requests), func(a, b loggedRequest) int {
		return cmp.Or(cmp.Compare(a.config, b.config), cmp.Compare(a.upstream, b.upstream))
	})
	blocksByConfig, err := r.renderBlocks(ctx, requests)
	if err != nil {
		return nil, err
	}
	dependencies := []unit.Dependency{}
	unmatchedUpstreams := maps.Clone(s.upstreams)
	for _, request := range requests {
		path, _ := r.toRepoPath(filepath.Dir(request.upstream))
		upstreamDir := unit.Dir(path)
		delete(unmatchedUpstreams, upstreamDir)
		isUnitConfig := strings.TrimSuffix(filepath.Base(request.config), ".json") == "terragrunt.hcl"
		isOwnConfig := isUnitConfig && filepath.Dir(request.config) == r.unitDir()
		file, _ := r.toRepoPath(request.config)
		blocks := request.matchBlocks(blocksByConfig[request.config], upstreamDir.DefaultID(), file, isOwnConfig)
		// An upstream's config without a matching block was evaluated only for that upstream.
		if len(blocks) == 0 && (isOwnConfig || !isUnitConfig) {
			return nil, r.newUnknownMocksError(request.config)
		}
		dependencies = append(dependencies, blocks...)
	}
	if len(unmatchedUpstreams) > 0 {
		return nil, r.newUnknownMocksError(filepath.Join(r.unitDir(), "terragrunt.hcl"))
	}
	for _, includedFile := range slices.Sorted(maps.Keys(s.log.unmergedIncludes)) {
		if len(requests) > 0 && r.mayMergeMocks(includedFile) {
			return nil, r.newUnknownMocksError(includedFile)
		}
	}
	return dependencies, nil
}

// renderBlocks returns the blocks of each requesting config by label. A config that cannot be read from the unit has
// none.
func (r *run) renderBlocks(ctx context.Context, requests []loggedRequest,
) (blocksByConfig map[string]map[string]renderedBlock, err error) {
	if len(requests) == 0 {
		return nil, nil
	}
	var entries []string
	for _, request := range requests {
		entries = append(entries, fmt.Sprintf(`%[1]s = try({ for label, block in read_terragrunt_config(%[1]s).dependency :
  label => { for name, value in block : name => value if name != "outputs" && name != "inputs" } }, {})`, quoteHCL(request.config)))
	}
	locals := "locals {\n blocks = {\n" + strings.Join(slices.Compact(entries), "\n") + "\n}\n}"
	blocksJSON, err := r.reevaluateConfig(ctx, locals, "local.blocks")
	if err == nil && json.Unmarshal([]byte(blocksJSON), &blocksByConfig) != nil {
		err = r.newUnknownMocksError(requests[0].config)
	}
	return blocksByConfig, err
}

// matchBlocks returns the blocks that could have made the request. Labels are set only if isOwnConfig is true.
func (r loggedRequest) matchBlocks(blocks map[string]renderedBlock, unitID unit.ID, file string, isOwnConfig bool) []unit.Dependency {
	var dependencies []unit.Dependency
	for _, label := range slices.Sorted(maps.Keys(blocks)) {
		block := blocks[label]
		target := resolvePath(filepath.Dir(r.config), block.Path)
		if block.Skip || (block.Enabled != nil && !*block.Enabled) || (target != r.upstream && target != filepath.Dir(r.upstream)) {
			continue
		}
		dependency := unit.Dependency{ID: unitID, UsesAll: true, Mocks: block.Mocks}
		dependency.MocksAllowedForApply = slices.Contains(block.AllowedCommands, "apply")
		switch {
		case block.Strategy == "no_merge":
			dependency.MockMergeDisabled = true
		case block.Strategy == unit.ShallowMerge, block.Strategy == "" && block.MergeWithState:
			dependency.MockMerge = unit.ShallowMerge
		case block.Strategy != "":
			dependency.MockMerge = unit.DeepMerge
		}
		for _, name := range block.UnknownAttributes {
			dependency.UnknownSyntax = append(dependency.UnknownSyntax, unit.SyntaxElement{Kind: unit.AttributeSyntax, Name: name, File: file})
		}
		if isOwnConfig {
			dependency.Name = label
		}
		dependencies = append(dependencies, dependency)
	}
	return dependencies
}

// mayMergeMocks searches the text of includedFile, because the blocks of an unmerged include appear in no rendered
// config.
func (r *run) mayMergeMocks(includedFile string) bool {
	name, _ := r.toRepoPath(includedFile)
	file, err := bundle.OpenRegular(r.root, name)
	if err != nil {
		return true
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxDataBytes))
	return err != nil || bytes.Contains(text, []byte("mock_outputs_merge_"))
}

func (r *run) newUnknownMocksError(file string) error {
	failure := &Failure{Summary: "Terrace cannot determine which mocks a dependency block has, and a mock is never applied. " +
		"Move the block into the unit's own file, or refer to included and read files by paths that are known before a run."}
	if name, isInCheckout := r.toRepoPath(file); isInCheckout {
		failure.File = name
	}
	return failure
}
