package unit

import "slices"

// SecretFlow describes the secrets that a unit's configuration reads, and their routes other than Spec.SecretInputs.
type SecretFlow struct {
	// IsRead is true if the configuration reads a secret, which Terragrunt's errors may then quote.
	IsRead bool `json:"read,omitempty"`
	// Env names the environment variables that contain a secret.
	Env []string `json:"env,omitempty"`
	// UnsetEnv names the variables that get_env reads with a default, and that only the unit's credentials can set.
	UnsetEnv []string `json:"unsetEnv,omitempty"`
	// Settings names the provider and backend settings that contain a secret, and Files the generated files that assign
	// them. They do not appear in a plan, but an error may quote them.
	Settings []string `json:"settings,omitempty"`
	Files    []string `json:"files,omitempty"`
	// OutsideInputs is true if a secret takes any other route, such as generated code, an argument or a hook.
	OutsideInputs bool `json:"outsideInputs,omitempty"`
}

// Merge returns the union of f and other.
func (f SecretFlow) Merge(other SecretFlow) SecretFlow {
	mergeNames := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	return SecretFlow{
		IsRead: f.IsRead || other.IsRead, OutsideInputs: f.OutsideInputs || other.OutsideInputs,
		Env: mergeNames(f.Env, other.Env), UnsetEnv: mergeNames(f.UnsetEnv, other.UnsetEnv),
		Settings: mergeNames(f.Settings, other.Settings), Files: mergeNames(f.Files, other.Files),
	}
}
