// Package taint classifies the sources of values as secret or ordinary, for the planner and the runner alike. It performs
// no I/O.
package taint

import (
	"slices"
	"strings"
)

func splitName(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '_' || r == '-' || r == '.' })
}

// IsSecretName reports whether the variable or key name suggests a secret value. A suffix such as "name" indicates a
// reference to a secret, which reviewers need to see.
func IsSecretName(name string) bool {
	tokens := splitName(name)
	return strings.HasPrefix(name, "TF_TOKEN_") || hasSecretToken(tokens) && !slices.Contains(referenceSuffixes, tokens[len(tokens)-1])
}

func hasSecretToken(tokens []string) bool {
	for i, token := range tokens {
		if slices.Contains(secretTokens, token) || token == "key" && i > 0 && slices.Contains(secretKeyQualifiers, tokens[i-1]) {
			return true
		}
	}
	return false
}

// IsIdentifierName reports whether name, such as "region" or "account_id", denotes a value that only identifies something.
func IsIdentifierName(name string) bool {
	tokens := splitName(name)
	if len(tokens) == 0 || hasSecretToken(tokens) {
		return false
	}
	suffix := tokens[len(tokens)-1]
	return slices.Contains(identifierSuffixes, suffix) || len(tokens) > 1 && slices.Contains(qualifiedIdentifierSuffixes, suffix)
}

var (
	secretTokens = []string{
		"token", "secret", "secrets", "password", "passwords", "passwd", "pass", "passphrase", "pgpassword",
		"credential", "credentials", "apikey", "pat",
	}
	secretKeyQualifiers = []string{"access", "api", "app", "private", "client", "license", "encryption", "signing", "master", "age", "auth"}
	referenceSuffixes   = []string{
		"file", "path", "dir", "name", "names", "id", "ids", "arn", "arns", "url", "uri", "prefix", "length", "version",
		"ttl", "days", "type", "policy", "enabled",
	}
	identifierSuffixes = []string{
		"region", "regions", "zone", "zones", "azs", "location", "arn", "arns", "cidr", "cidrs", "subnet", "subnets", "bucket",
		"commit", "sha", "branch", "revision", "version", "dir", "directory",
	}
	// qualifiedIdentifierSuffixes are too vague without a preceding word.
	qualifiedIdentifierSuffixes = []string{"id", "ids", "name", "names", "path", "root"}
)
