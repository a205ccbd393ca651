package runner

import (
	"maps"
	"slices"
	"strings"

	"terrace/internal/taint"
)

type environment map[string]string

func parseEnvironment(pairs []string) environment {
	env := make(environment, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

func (e environment) toPairs() []string {
	pairs := make([]string, 0, len(e))
	for name, value := range e {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}

func (e environment) merge(overrides ...environment) environment {
	merged := environment{}
	maps.Copy(merged, e)
	for _, other := range overrides {
		maps.Copy(merged, other)
	}
	return merged
}

func (e environment) removeIf(shouldRemove func(name string) bool) environment {
	filtered := e.merge()
	maps.DeleteFunc(filtered, func(name, _ string) bool { return shouldRemove(name) })
	return filtered
}

// buildNonInteractiveEnv returns the variables that are set for every process of a run.
func buildNonInteractiveEnv() environment {
	return environment{
		"TF_IN_AUTOMATION": "1", "TF_INPUT": "0", "CHECKPOINT_DISABLE": "1", "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1",
	}
}

// isReservedVariable reports whether name belongs to Terrace, or would relocate a run's files, change its command or
// bypass the shim.
func isReservedVariable(name string) bool {
	switch name {
	case "TF_DATA_DIR", "PWD", "OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR":
		return true
	}
	setting, ok := strings.CutPrefix(name, "TG_")
	if !ok {
		setting, ok = strings.CutPrefix(name, "TERRAGRUNT_")
	}
	return strings.HasPrefix(name, "TERRACE_") || ok && isReservedSetting(setting)
}

func isReservedSetting(setting string) bool {
	switch setting {
	case "TF_PATH", "TFPATH", "DOWNLOAD_DIR", "DOWNLOAD", "WORKING_DIR", "CONFIG", "SOURCE", "SOURCE_UPDATE",
		"ALL", "GRAPH", "FILTER", "FILTER_AFFECTED", "OUT_DIR", "JSON_OUT_DIR", "NO_AUTO_INIT", "AUTO_INIT",
		"DEPENDENCY_FETCH_OUTPUT_FROM_STATE", "FETCH_DEPENDENCY_OUTPUT_FROM_STATE", "BACKEND_BOOTSTRAP",
		"NO_DEPENDENCY_OUTPUTS", "EXPERIMENTAL_ENGINE", "FILTERS_FILE",
		"LOG_LEVEL", "LOG_FORMAT", "LOG_CUSTOM_FORMAT", "LOG_DISABLE", "JSON_LOG", "TF_JSON_LOG", "DISABLE_LOG_FORMATTING",
		"TF_FORWARD_STDOUT", "FORWARD_TF_STDOUT", "DEBUG", "INPUTS_DEBUG":
		return true
	}
	return strings.HasPrefix(setting, "PROVIDER_CACHE")
}

// isCredential reports whether the operator's variable name is removed for a unit that has its own credentials.
func isCredential(name string) bool {
	switch name {
	case "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CA_BUNDLE", "GOOGLE_REGION", "GOOGLE_ZONE", "ARM_ENVIRONMENT", "VAULT_ADDR", "VAULT_CACERT":
		return false
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	baseName := strings.TrimSuffix(strings.TrimSuffix(name, "_FILE"), "_PATH")
	return !hasPrefix("AWS_ENDPOINT_URL") && (taint.IsSecretName(baseName) || slices.ContainsFunc(credentialPrefixes, hasPrefix))
}

var credentialPrefixes = []string{
	"AWS_", "GOOGLE_", "GCLOUD_", "CLOUDSDK_", "ARM_", "AZURE_", "ALICLOUD_", "OCI_", "OS_", "VAULT_", "KUBE_", "KUBECONFIG",
	"SSH_AUTH_SOCK", "TF_HTTP_USERNAME", "PG_CONN_STR", "TG_IAM_", "TERRAGRUNT_IAM_", "TG_AUTH_PROVIDER_CMD", "TERRAGRUNT_AUTH_PROVIDER_CMD",
}
