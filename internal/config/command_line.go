package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"
)

// CheckCommandLine rejects secrets that args pass as flags, because the sandbox cannot hide the server's command line
// from runs. Without the sandbox, runs can read the secrets anyway. Call it after Load.
func (s *Server) CheckCommandLine(args []string) error {
	if !s.Sandbox.Enabled() {
		return nil
	}
	var errs problems
	for _, secret := range s.listSecrets() {
		flag := "--" + strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(secret.envName, envPrefix), "_", "-"))
		isFlag := slices.ContainsFunc(args, func(arg string) bool { return arg == flag || strings.HasPrefix(arg, flag+"=") })
		if !isFlag || *secret.value == "" || *secret.file != "" || (secret.value == &s.DatabaseURL && !containsPassword(s.DatabaseURL)) {
			continue
		}
		errs.addf("%s puts a secret on the command line, where every run can read it: use %[1]s-file or %s", flag, secret.envName)
	}
	return errors.Join(errs...)
}

// containsPassword reports whether databaseURL has a password, in its user information or as a parameter.
func containsPassword(databaseURL string) bool {
	address, err := url.Parse(databaseURL)
	if err != nil {
		return true
	}
	_, hasPassword := address.User.Password()
	return hasPassword || strings.Contains(databaseURL, "password")
}
