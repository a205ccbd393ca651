package terragrunt

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
)

// knownNames maps a block type to the blocks and attributes that it may contain. The key "" is the top level of
// a file. Only the block types that can affect mocks are listed, and the contents of the others are not checked.
var knownNames = map[string][]string{
	"": strings.Fields(`catalog dependencies dependency engine errors exclude feature generate include locals outputs
		remote_state stack terraform unit values variables
		download_dir iam_assume_role_duration iam_assume_role_session_name iam_role iam_web_identity_token inputs
		prevent_destroy retry_max_attempts retry_sleep_interval_sec retryable_errors skip terraform_binary
		terraform_version_constraint terragrunt_version_constraint`),
	"dependency": strings.Fields(`config_path enabled expansion mock_outputs mock_outputs_allowed_terraform_commands
		mock_outputs_merge_strategy_with_state mock_outputs_merge_with_state skip_outputs`),
	"outputs":       {"mock_strategy", "output"},
	"output":        {"mock_strategy", "mock_value"},
	"mock_strategy": {"allowed_commands", "merge_with_state"},
}

func isKnownTopLevelName(name string) bool { return slices.Contains(knownNames[""], name) }

// findUnknownSyntax lists the blocks and attributes in body, which belongs to a block of blockType, that are not in
// knownNames. It skips dependency blocks, whose unknown syntax affects one edge and not the whole unit.
func findUnknownSyntax(file, blockType string, body *hclsyntax.Body) []unit.SyntaxElement {
	known, checked := knownNames[blockType]
	if !checked {
		return nil
	}
	var unknown []unit.SyntaxElement
	for _, child := range body.Blocks {
		if !slices.Contains(known, child.Type) {
			unknown = append(unknown, unit.SyntaxElement{Kind: unit.BlockSyntax, Name: child.Type, File: file, Line: child.TypeRange.Start.Line})
		} else if child.Type != "dependency" {
			unknown = append(unknown, findUnknownSyntax(file, child.Type, child.Body)...)
		}
	}
	for _, attribute := range expr.ListAttributes(body) {
		if !slices.Contains(known, attribute.Name) {
			line := attribute.SrcRange.Start.Line
			unknown = append(unknown, unit.SyntaxElement{Kind: unit.AttributeSyntax, Name: attribute.Name, File: file, Line: line})
		}
	}
	return unknown
}

// evaluateUnknownBlock records the files that a block of an unknown type reads. Errors in it are
// ignored, because its expressions may use variables and functions that exist only in that block.
func (f *frame) evaluateUnknownBlock(c *config, syntax *hclsyntax.Block) {
	f.scope.IgnoreErrors = true
	f.evaluateBlockInstance(c, syntax)
	f.scope.IgnoreErrors = false
}
