package runner

import (
	"encoding/json"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/runner/bundle"
)

// maxVarFileBytes limits the memory that the tokens of one variables file take.
const maxVarFileBytes = 16 << 20

// maskVarFiles masks the secrets in the files that Terragrunt writes to workingDirectory for `variables` blocks.
func (r *run) maskVarFiles(workingDirectory string) {
	for _, fileName := range []string{"terragrunt.auto.tfvars", "terragrunt.auto.tfvars.json"} {
		path, _ := r.toRepoPath(filepath.Join(workingDirectory, fileName))
		file, err := bundle.OpenRegular(r.root, path)
		if err != nil {
			continue
		}
		content, _ := io.ReadAll(io.LimitReader(file, maxVarFileBytes))
		_ = file.Close()
		scanLiterals := scanHCLLiterals
		if strings.HasSuffix(fileName, ".json") {
			scanLiterals = scanJSONLiterals
		}
		for name, literals := range scanLiterals(content) {
			for _, literal := range literals {
				r.masker.addVariables(environment{"TF_VAR_" + name: literal})
				if slices.Contains(r.spec.Unit.SecretInputs, name) {
					r.masker.addSecretDocument(literal)
				}
			}
		}
	}
}

// scanJSONLiterals maps each variable in content to its value, in the form that a TF_VAR_ variable has.
func scanJSONLiterals(content []byte) map[string][]string {
	var variables map[string]json.RawMessage
	_ = json.Unmarshal(content, &variables)
	literals := map[string][]string{}
	for name, value := range variables {
		text := string(value)
		_ = json.Unmarshal(value, &text)
		literals[name] = []string{text}
	}
	return literals
}

// scanHCLLiterals maps each variable in content to the strings in its value, or to its number.
// It uses only the lexer, because the repository can write the file and the parser has no recursion limit.
func scanHCLLiterals(content []byte) map[string][]string {
	tokens, _ := hclsyntax.LexConfig(content, "", hcl.InitialPos)
	literals := map[string][]string{}
	name, depth, quoteStart := "", 0, 0
	for i, token := range tokens {
		isKey := i+1 < len(tokens) && tokens[i+1].Type == hclsyntax.TokenEqual
		switch kind := token.Type; {
		case kind == hclsyntax.TokenOBrace, kind == hclsyntax.TokenOBrack:
			depth++
		case kind == hclsyntax.TokenCBrace, kind == hclsyntax.TokenCBrack:
			depth--
		case kind == hclsyntax.TokenIdent && isKey && depth == 0:
			name = string(token.Bytes)
		case kind == hclsyntax.TokenNumberLit && depth == 0:
			literals[name] = append(literals[name], string(token.Bytes))
		case kind == hclsyntax.TokenOQuote:
			quoteStart = token.Range.Start.Byte
		case kind == hclsyntax.TokenCQuote && !isKey:
			if text, err := strconv.Unquote(string(content[quoteStart:token.Range.End.Byte])); err == nil {
				literals[name] = append(literals[name], templateUnescaper.Replace(text))
			}
		}
	}
	return literals
}
