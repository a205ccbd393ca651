package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"terrace/runner/internal/toolchain"
)

// encryptionVariable holds encryption settings, in HCL or JSON, that override those of the module.
const encryptionVariable = "TF_ENCRYPTION"

var (
	moduleFilePattern   = regexp.MustCompile(`^[^.].*\.(tf|tofu)(\.json)?$`)
	overrideFilePattern = regexp.MustCompile(`(^|_)override\.(tf|tofu)(\.json)?$`)
)

// isStateReadWithFallback reports whether OpenTofu needs the fallback method of the module's encryption to read the
// state. The state then is in plaintext or under an old key, which no plan shows.
func (t tool) isStateReadWithFallback(ctx context.Context) (bool, error) {
	engine := t.run.tools.Engine
	if engine.Name != toolchain.OpenTofu {
		return false, nil
	}
	stateBlocks, err := t.listStateEncryptionBlocks()
	if err != nil || len(findNestedBlocks(stateBlocks, "fallback")) == 0 {
		return false, err
	}
	settings, err := replaceFallback(t.access.env[encryptionVariable], findPrimaryMethod(stateBlocks), engine.IsAtLeast("1.10"))
	if err != nil {
		return false, err
	}
	t.run.log.writeLines("Reading the state without its encryption fallback. An error means that an apply must rewrite the state.\n")
	t.access = t.access.withEnv(t.access.env.merge(environment{encryptionVariable: settings}))
	err = t.runQuery(ctx, &dataBuffer{}, []string{"state", "pull"})
	if _, isUnreadable := errors.AsType[*toolError](err); isUnreadable {
		return true, nil
	}
	return false, err
}

// listStateEncryptionBlocks returns the `state` blocks of the root module and of encryptionVariable, in ascending
// precedence.
func (t tool) listStateEncryptionBlocks() ([]hcl.Body, error) {
	entries, err := fs.ReadDir(t.run.root.FS(), t.getRepoPath("."))
	if err != nil {
		return nil, fmt.Errorf("list the files of the root module: %w", err)
	}
	var primaryFiles, overrideFiles []hcl.Body
	for _, entry := range entries {
		name := entry.Name()
		if !moduleFilePattern.MatchString(name) {
			continue
		}
		switch source := readRegularFile(t.run.root, t.getRepoPath(name), maxDataBytes); {
		case !bytes.Contains(source, []byte("encryption")):
		case overrideFilePattern.MatchString(name):
			overrideFiles = append(overrideFiles, parseBody(source))
		default:
			primaryFiles = append(primaryFiles, parseBody(source))
		}
	}
	encryptionBlocks := findNestedBlocks(findNestedBlocks(slices.Concat(primaryFiles, overrideFiles), "terraform"), "encryption")
	return findNestedBlocks(append(encryptionBlocks, parseBody([]byte(t.access.env[encryptionVariable]))), "state"), nil
}

func isJSONObject(source []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(source), []byte("{")) }

// parseBody ignores syntax errors, since OpenTofu has already accepted source.
func parseBody(source []byte) hcl.Body {
	if isJSONObject(source) {
		file, _ := hcljson.Parse(source, "")
		return file.Body
	}
	file, _ := hclsyntax.ParseConfig(source, "", hcl.InitialPos)
	return file.Body
}

// findNestedBlocks returns the bodies of the unlabelled blocks of blockType in parents.
func findNestedBlocks(parents []hcl.Body, blockType string) []hcl.Body {
	var bodies []hcl.Body
	for _, parent := range parents {
		content, _, _ := parent.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: blockType}}})
		for _, block := range content.Blocks {
			bodies = append(bodies, block.Body)
		}
	}
	return bodies
}

// findPrimaryMethod returns the reference to the method with which the state is written, such as "method.aes_gcm.new".
func findPrimaryMethod(stateBlocks []hcl.Body) string {
	var reference hcl.Traversal
	for _, block := range stateBlocks {
		content, _, _ := block.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "method"}}})
		if method := content.Attributes["method"]; method != nil {
			// JSON has two spellings of a reference: "method.a.b" and "${method.a.b}".
			reference, _ = hcl.AbsTraversalForExpr(method.Expr)
			if variables := method.Expr.Variables(); len(variables) > 0 {
				reference = variables[0]
			}
		}
	}
	names := []string{"method"}
	for _, step := range reference {
		if attribute, isAttribute := step.(hcl.TraverseAttr); isAttribute {
			names = append(names, attribute.Name)
		}
	}
	return strings.Join(names, ".")
}

// replaceFallback returns settings, a value of encryptionVariable, with a `state` block that has method as its fallback
// too. An override cannot remove a fallback. isStaticReference selects the JSON spelling of OpenTofu 1.10 and later.
func replaceFallback(settings, method string, isStaticReference bool) (string, error) {
	if isJSONObject([]byte(settings)) {
		if !isStaticReference {
			method = "${" + method + "}"
		}
		var document map[string]any
		if json.Unmarshal([]byte(settings), &document) != nil {
			return "", &Failure{Summary: encryptionVariable + " is not valid JSON."}
		}
		document["state"] = map[string]any{"method": method, "fallback": map[string]any{"method": method}}
		encoded, err := json.Marshal(document)
		return string(encoded), err
	}
	if body, isNative := parseBody([]byte(settings)).(*hclsyntax.Body); isNative {
		for _, block := range slices.Backward(body.Blocks) {
			if block.Type == "state" {
				settings = settings[:block.Range().Start.Byte] + settings[block.Range().End.Byte:]
			}
		}
	}
	return fmt.Sprintf("%s\nstate {\n  method = %s\n  fallback {\n    method = %[2]s\n  }\n}\n", settings, method), nil
}
