package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"terrace/internal/unit"
)

const (
	evalConfigFile = ".terrace-evaluate.hcl"
	// reportCommand is the shim call that returns the result of evaluateConfig. It exits with 1, so that Terragrunt
	// stops.
	reportCommand = "terrace-report"
)

// evaluateConfig makes Terragrunt evaluate blocks in the unit's directory, as for a plan. It returns the value of
// expression as JSON, or "" if Terragrunt failed earlier. It calls resolve only for upstreams that are not in
// resolvedUpstreams.
func (r *run) evaluateConfig(ctx context.Context, blocks, expression string, resolvedUpstreams map[unit.Dir]*upstreamResult,
	resolve outputResolver,
) (_ string, err error) {
	name, _ := r.toRepoPath(filepath.Join(r.unitDir(), evalConfigFile))
	config := fmt.Sprintf("%s\ninputs = { end = run_cmd(\"--terragrunt-quiet\", %s, %q, jsonencode(%s)) }\n",
		blocks, quoteHCL(r.shimPath()), reportCommand, expression)
	if err := (tool{run: r, dir: r.unitDir()}).writeFile(evalConfigFile, []byte(config)); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, r.root.RemoveAll(name)) }()

	flag := "--config"
	if r.tools.Terragrunt.IsLegacy {
		flag = "--terragrunt-config"
	}
	evaluation := task{args: []string{"plan", flag, filepath.Join(r.unitDir(), evalConfigFile)}, isConfigEvaluation: true}
	s := r.newSession(evaluation, &runLog{masker: r.masker}, resolve)
	maps.Copy(s.upstreams, resolvedUpstreams)
	if _, err := s.exec(ctx, r.unitDir()); err != nil {
		return "", err
	}
	return s.evaluationResult, nil
}

var errOutputsNotRequested = errors.New("the run did not request these outputs")

// reevaluateConfig is evaluateConfig with exactly the outputs that the unit itself was given.
func (r *run) reevaluateConfig(ctx context.Context, blocks, expression string) (string, error) {
	rejectRequest := func(context.Context, OutputsRequest, OutputReader) (OutputsResponse, error) {
		return OutputsResponse{}, errOutputsNotRequested
	}
	return r.evaluateConfig(ctx, blocks, expression, r.lastSession.upstreams, rejectRequest)
}

// probeSensitivity makes Terragrunt request the outputs of RunSpec.SensitivityProbes, as if the unit depended on them.
func (r *run) probeSensitivity(ctx context.Context) error {
	var blocks strings.Builder
	for i, dir := range r.spec.SensitivityProbes {
		// A missing unit would stop Terragrunt from requesting the others.
		if _, err := r.root.Stat(string(dir)); err == nil {
			fmt.Fprintf(&blocks, "dependency \"d%d\" { config_path = %s }\n", i, quoteHCL(r.resolveDir(dir)))
		}
	}
	if blocks.Len() == 0 || r.spec.Unit.Kind != unit.Terragrunt {
		return nil
	}
	resolveProbe := func(ctx context.Context, request OutputsRequest, read OutputReader) (OutputsResponse, error) {
		request.IsSensitivityProbe = true
		return r.server.ResolveOutputs(ctx, request, read)
	}
	_, err := r.evaluateConfig(ctx, blocks.String(), "keys(dependency)", nil, resolveProbe)
	return err
}
