package tfplan

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// ErrInvalidVolatilePattern means that a pattern does not name an attribute.
var ErrInvalidVolatilePattern = errors.New("expected TYPE.NAME.ATTRIBUTE, such as aws_lambda_function.*.source_code_hash")

// VolatilePattern matches attributes that differ in every plan. Its format is TYPE.NAME.ATTRIBUTE, with globs allowed
// in any part. It applies to every module and instance. Further parts match nested attributes or map keys, skipping
// list indexes. The zero value matches nothing.
type VolatilePattern struct {
	resourceType, name string
	attribute          []string
}

// ParseVolatilePattern parses a pattern such as `aws_lambda_function.*.source_code_hash`.
func ParseVolatilePattern(pattern string) (VolatilePattern, error) {
	const minParts = 3
	parts := strings.Split(strings.TrimSpace(pattern), ".")
	reject := func(cause string) (VolatilePattern, error) {
		return VolatilePattern{}, fmt.Errorf("volatile attribute %q %s: %w", pattern, cause, ErrInvalidVolatilePattern)
	}
	switch {
	case len(parts) < minParts || slices.Contains(parts, ""):
		return reject("lacks a part")
	case parts[0] == "module" || parts[0] == "data":
		return reject("does not start with a resource type")
	case strings.ContainsAny(pattern, `[]\"`) || len(strings.Fields(pattern)) > 1:
		return reject("has an index, a quote or a space")
	case strings.Trim(parts[2], "*?") == "":
		return reject("would ignore every attribute")
	}
	return VolatilePattern{resourceType: parts[0], name: parts[1], attribute: parts[2:]}, nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (v *VolatilePattern) UnmarshalText(text []byte) error {
	parsed, err := ParseVolatilePattern(string(text))
	*v = parsed
	return err
}

func (v VolatilePattern) String() string {
	return strings.Join(append([]string{v.resourceType, v.name}, v.attribute...), ".")
}

func matchGlob(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // ParseVolatilePattern rejects malformed globs.
	return matched
}

// ListIgnoredAttributes returns the volatile attributes that the plan sets, as ADDRESS.ATTRIBUTE.
func (p *Plan) ListIgnoredAttributes(options CompareOptions) []string {
	p = p.getOrEmpty()
	redactor := newRedactor(options.RedactAll, options.Secrets, p)
	var names []string
	for _, resource := range p.resources {
		_, attributes := removeVolatile(resource, options.Ignore)
		for _, attribute := range attributes {
			names = append(names, redactor.redactAddress(resource.address)+"."+attribute)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// removeVolatile returns resource without the attributes that match ignorePatterns, and those of them that had a new
// value.
func removeVolatile(resource resourceChange, ignorePatterns []VolatilePattern) (resourceChange, []string) {
	var removedAttributes []string
	for _, pattern := range ignorePatterns {
		if len(pattern.attribute) == 0 || !matchGlob(pattern.resourceType, resource.resourceType) ||
			!matchGlob(pattern.name, resource.name) {
			continue
		}
		resource.before = removeAttribute(resource.before, pattern.attribute, func() {})
		resource.after = removeAttribute(resource.after, pattern.attribute, func() {
			removedAttributes = append(removedAttributes, strings.Join(pattern.attribute, "."))
		})
	}
	return resource, removedAttributes
}

func removeAttribute(value tfvalue.Value, attribute []string, onRemove func()) tfvalue.Value {
	value = value.Map(func(step tfvalue.Step, child tfvalue.Value) tfvalue.Value {
		switch {
		case !step.IsKey:
			return removeAttribute(child, attribute, onRemove)
		case !matchGlob(attribute[0], step.Key):
			return child
		case len(attribute) > 1:
			return removeAttribute(child, attribute[1:], onRemove)
		default:
			onRemove()
			return child
		}
	})
	if len(attribute) == 1 {
		maps.DeleteFunc(value.Fields, func(key string, _ tfvalue.Value) bool { return matchGlob(attribute[0], key) })
	}
	return value
}
