package taint

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// IsSecretEnv reports whether the environment variable name with value is a secret. It is one unless its name or the
// format of its value shows otherwise. The path of a secret file counts, so that the file's content is tracked.
func IsSecretEnv(name, value string) bool {
	if address, err := url.Parse(value); err == nil && address.User != nil {
		if _, hasPassword := address.User.Password(); hasPassword {
			return true
		}
	}
	if IsSecretName(strings.TrimSuffix(strings.TrimSuffix(name, "_FILE"), "_PATH")) || isPassword(name, value) {
		return true
	}
	const maxWordLength = 12
	isWord := len(value) <= maxWordLength && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
	maySuggestSecret := slices.ContainsFunc(splitName(name), func(token string) bool { return ambiguousTokenPattern().MatchString(token) })
	return !IsSettingName(name) && !IsOrdinaryValue(value) && (!isWord || maySuggestSecret)
}

// IsSecretVariable reports whether value, from the environment variable TF_VAR_name, is a secret.
func IsSecretVariable(name, value string) bool {
	return isPassword(name, value) || !IsOrdinaryValue(value) && IsSecretEnv(name, value)
}

// isPassword reports whether name denotes a password, and value is one that has the format of a host name, version or
// account ID.
func isPassword(name, value string) bool {
	tokens := splitName(name)
	isPasswordName := len(tokens) > 0 && passwordTokenPattern().MatchString(tokens[len(tokens)-1])
	return isPasswordName && passphrasePattern().MatchString(value)
}

var (
	passwordTokenPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(db|pg)?(pass|password|passwd|passphrase|pw|pwd)$`)
	})
	passphrasePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\w-]+(\.[\w-]+)+|\d{12})$`) })
)

// ambiguousTokenPattern matches the words that suggest a secret too weakly for IsSecretName.
var ambiguousTokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`pass|pw|secret|token|key|auth|cred|salt|seed|pin|dsn|conn`)
})

// IsSettingName reports whether the name of an environment variable denotes an identifier or a setting.
func IsSettingName(name string) bool {
	tokens := splitName(name)
	return IsIdentifierName(name) || name == "PWD" || len(tokens) > 0 && slices.Contains(settingSuffixes, tokens[len(tokens)-1])
}

var settingSuffixes = []string{
	"account", "arn", "ci", "cluster", "count", "domain", "enabled", "env", "environment", "file", "home", "host", "hostname", "image",
	"level", "mode", "name", "namespace", "org", "organization", "owner", "path", "port", "prefix", "profile", "project", "ref", "repo",
	"repository", "role", "size", "stack", "stage", "suffix", "table", "tag", "team", "tier", "type", "user", "username", "workspace",
}

var ordinaryValuePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join([]string{
		`(?i:|true|false|yes|no|on|off|none|default|dev|development|test|qa|uat|stage|staging|prod|production|tofu|terraform)`,
		`\d{1,3}|\d{12}`, // A small number, or an AWS account ID.
		`[a-z]{2,12}(-gov)?-(central|(north|south)?(east|west)?)-?\d(-?[a-z])?`, // A region or zone.
		`v?\d+(\.\d+){1,3}(/\d+)?`,               // A version, IP address or CIDR block.
		`[a-z]{1,8}-([0-9a-f]{8}|0[0-9a-f]{16})`, // An AWS resource ID.
		`([a-z0-9-]+\.)+([a-z]{2,8}|\d*xlarge)`,  // A host name or an instance type.
		`arn:aws[\w-]*:\S+`,
		`https?://[\w.:-]+/?`,
		`\.{0,2}(/[a-z0-9_.-]+)+/?`,
	}, "|") + `)$`)
})

// IsOrdinaryValue reports whether value has a format that secrets do not have, such as that of a region.
func IsOrdinaryValue(value string) bool { return ordinaryValuePattern().MatchString(value) }

// IsSecretCommand reports whether the output of Terragrunt's run_cmd with args is a secret: it is quiet, and is not known
// to print only an identifier. An argument that is unknown is "".
func IsSecretCommand(args []string) bool {
	start := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "--terragrunt-") })
	if start < 0 {
		start = len(args)
	}
	if start == len(args) || args[start] == "" {
		return true
	}
	command := strings.Join(append([]string{path.Base(args[start])}, args[start+1:]...), " ") + " "
	isPrefix := func(prefix string) bool { return strings.HasPrefix(command, prefix+" ") }
	return slices.Contains(args[:start], "--terragrunt-quiet") && !slices.ContainsFunc(identifierCommands, isPrefix)
}

var secretCallPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`sops_decrypt_file|--terragrunt-quiet|get_env\(\s*(?:"([\w-]+)")?`)
})

// CallsSecretSource reports whether the Terragrunt file code may read a secret with the environment env. It only searches the text.
func CallsSecretSource(code []byte, env map[string]string) bool {
	return slices.ContainsFunc(secretCallPattern().FindAllSubmatch(code, -1), func(match [][]byte) bool {
		name := string(match[1])
		return name == "" || IsSecretEnv(name, env[name])
	})
}

var identifierCommands = []string{
	"git rev-parse", "git describe", "git branch", "git symbolic-ref", "git log", "aws sts get-caller-identity", "aws configure get region",
	"az account show", "gcloud config get-value project", "date", "hostname", "pwd", "uname", "whoami",
}
