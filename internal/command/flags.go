package command

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// isToolFlag is the flag allowlist. No flag on it names a file or redirects the plan or the state.
func isToolFlag(name string) bool {
	return slices.Contains([]string{"target", "replace", "var", "refresh"}, name)
}

// parseToolFlags parses the tokens after "--" and returns each flag as -flag=value.
func parseToolFlags(commandHead string, tokens *tokenQueue) ([]string, *Error) {
	var flags []string
	for t, ok := tokens.pop(); ok; t, ok = tokens.pop() {
		name := parseOptionName(t.text)
		switch {
		case name == optDestroy:
			return nil, newErrorf("A destroy has an option of its own.").withSuggestion(commandHead + " --destroy")
		case name == "d" || name == optDir || name == "p" || name == optProject || name == optCommit:
			return nil, newErrorf("`%s` goes before `--`, since the rest goes to OpenTofu or Terraform.", t.text)
		case !isToolFlag(name):
			return nil, newErrorf("`%s` is not allowed. The allowed flags are `-target`, `-replace`, `-var` and `-refresh=false`.", t.text)
		}
		value, err := tokens.popValue(t)
		if err != nil {
			return nil, err
		}
		if value, err = normalizeFlagValue(name, value); err != nil {
			return nil, err
		}
		flags = append(flags, "-"+name+"="+value)
	}
	return flags, nil
}

func normalizeFlagValue(flag, value string) (string, *Error) {
	switch flag {
	case "refresh":
		if !strings.EqualFold(value, "false") {
			return "", newErrorf("`-refresh` can only be turned off.").withSuggestion("-refresh=false")
		}
		return "false", nil
	case "var":
		if name, _, ok := strings.Cut(value, "="); !ok || !hclsyntax.ValidIdentifier(name) {
			return "", newErrorf("`-var` takes a name and a value, as in `-var=size=3`.")
		}
	default:
		if !isAddress(value) {
			return "", newAddressError(value)
		}
	}
	return value, nil
}
