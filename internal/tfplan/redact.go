package tfplan

import (
	"encoding/json"
	"slices"
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// ListSecrets returns the text of every old or new sensitive value and sensitive variable in the plan.
func (p *Plan) ListSecrets() []string { return ExtractSecrets(p.getOrEmpty().sensitiveValues...) }

// ExtractSecrets returns the strings and numbers in values, including those inside JSON strings.
func ExtractSecrets(values ...tfvalue.Value) []string {
	var secrets []string
	for _, value := range values {
		for _, part := range value.All() {
			if part.Kind != tfvalue.Bool && strings.TrimSpace(part.Text) != "" {
				secrets = append(secrets, part.Text)
			}
			if decodedValue, ok := part.DecodeJSONString(); ok {
				secrets = append(secrets, ExtractSecrets(decodedValue)...)
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// ListSecretsInOutputs returns the old and new output texts that contain a secret of the plan, even if the output is
// not marked sensitive.
func (p *Plan) ListSecretsInOutputs() []string {
	redactor := newRedactor(false, nil, p.getOrEmpty())
	var values []tfvalue.Value
	for _, output := range p.getOrEmpty().outputs {
		values = append(values, output.Before, output.After)
	}
	return slices.DeleteFunc(ExtractSecrets(values...), func(text string) bool { return !redactor.containsSecret(text) })
}

const (
	sensitiveText = "(sensitive)"
	redactedText  = "(redacted)"
)

// redactor decides what must not be shown. It matches by value, because OpenTofu and Terraform lose the sensitive mark
// when a provider copies a value.
type redactor struct {
	redactAll bool
	// shortSecrets are redacted only where they are the entire value.
	shortSecrets map[string]bool
	// longSecrets are indexed by their first minSubstringLength bytes, to find all of them in one pass.
	longSecrets map[string][]string
	// compoundSecrets holds the canonical JSON of sensitive lists and objects.
	compoundSecrets map[string]bool
}

func newRedactor(redactAll bool, secrets []string, plans ...*Plan) redactor {
	r := redactor{
		redactAll: redactAll, shortSecrets: map[string]bool{}, longSecrets: map[string][]string{}, compoundSecrets: map[string]bool{},
	}
	for _, plan := range plans {
		secrets = slices.Concat(secrets, plan.ListSecrets())
		for _, value := range plan.sensitiveValues {
			if !value.IsEmpty() {
				r.compoundSecrets[string(value.JSON())] = true
			}
		}
	}
	for _, secret := range secrets {
		for _, encoding := range listEncodings(secret) {
			if len(encoding) >= minSubstringLength {
				r.longSecrets[encoding[:minSubstringLength]] = append(r.longSecrets[encoding[:minSubstringLength]], encoding)
			} else if encoding != "" {
				r.shortSecrets[encoding] = true
			}
		}
	}
	return r
}

// listEncodings returns secret verbatim, without surrounding whitespace, and JSON-escaped with and without HTML
// escapes.
func listEncodings(secret string) []string {
	encodings := []string{secret, strings.TrimSpace(secret)}
	for _, escapeHTML := range []bool{true, false} {
		var buffer strings.Builder
		encoder := json.NewEncoder(&buffer)
		encoder.SetEscapeHTML(escapeHTML)
		if encoder.Encode(secret) == nil {
			encodings = append(encodings, strings.TrimSuffix(buffer.String()[1:], "\"\n"))
		}
	}
	slices.Sort(encodings)
	return slices.Compact(encodings)
}

func (r redactor) containsSecret(text string) bool {
	for offset := 0; len(r.longSecrets) > 0 && offset+minSubstringLength <= len(text); offset++ {
		for _, secret := range r.longSecrets[text[offset:offset+minSubstringLength]] {
			if strings.HasPrefix(text[offset:], secret) {
				return true
			}
		}
	}
	return r.shortSecrets[text]
}

// mustRedact reports whether value must be redacted as a whole.
func (r redactor) mustRedact(value tfvalue.Value) bool {
	return value.Sensitive || (value.Kind != tfvalue.Bool && r.containsSecret(value.Text)) ||
		(len(r.compoundSecrets) > 0 && !value.IsEmpty() && r.compoundSecrets[string(value.JSON())])
}

// mustRedactAnyPart reports whether any nested value or key in value must be redacted.
func (r redactor) mustRedactAnyPart(value tfvalue.Value) bool {
	return value.Any(func(part tfvalue.Value) bool {
		if decodedValue, ok := part.DecodeJSONString(); ok && r.mustRedactAnyPart(decodedValue) {
			return true
		}
		return r.mustRedact(part) ||
			slices.ContainsFunc(tfvalue.ListSteps(part), func(step tfvalue.Step) bool { return r.containsSecret(step.Key) })
	})
}

// redactKey redacts every key if redactAll is set, since any key could derive from the secret.
func (r redactor) redactKey(key string) string {
	switch {
	case r.redactAll:
		return redactedText
	case r.containsSecret(key):
		return sensitiveText
	default:
		return key
	}
}

func (r redactor) redactAddress(address string) string {
	return rewriteInstanceKeys(address, r.redactKey)
}

// redactPath never redacts the first step, which is a name from a schema or from the code.
func (r redactor) redactPath(path tfvalue.Path) string {
	if len(path) == 0 {
		return ""
	}
	redactedPath := path[:1]
	if !r.redactAll {
		redactedPath = slices.Clone(path)
		for i := 1; i < len(redactedPath); i++ {
			redactedPath[i].Key = r.redactKey(redactedPath[i].Key)
		}
	}
	return strings.TrimPrefix(redactedPath.String(), ".")
}
