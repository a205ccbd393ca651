package config

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/agext/levenshtein"
	"github.com/alecthomas/kong"
)

const envPrefix = "TERRACE_"

// ListVariables returns the environment variable name of every setting.
func ListVariables() []string {
	var names []string
	for _, flag := range getFlags() {
		names = append(names, flag.Envs...)
	}
	return names
}

var getFlags = sync.OnceValue(func() []*kong.Flag {
	return kong.Must(&Server{}, kong.NoDefaultHelp()).Model.Flags
})

// FindUnknownVariables returns the TERRACE_* variables in environ that match no setting. Load rejects only likely
// misspellings: the others may belong to a later version, and must not prevent a rollback.
func FindUnknownVariables(environ []string) []string {
	knownNames := ListVariables()
	var unknownNames []string
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(strings.ToUpper(name), envPrefix) && !slices.Contains(knownNames, name) && !isServiceLink(name, value) {
			unknownNames = append(unknownNames, name)
		}
	}
	return unknownNames
}

// isServiceLink reports whether Kubernetes injected the variable for a Service whose name starts with terrace.
func isServiceLink(name, value string) bool {
	return strings.HasSuffix(name, "_SERVICE_HOST") || strings.Contains(name, "_SERVICE_PORT") || strings.Contains(name, "_PORT_") ||
		strings.HasSuffix(name, "_PORT") && strings.Contains(value, "://")
}

func findMisspelledVariables(environ []string) problems {
	var errs problems
	for _, name := range FindUnknownVariables(environ) {
		getDistance := func(setting string) int { return levenshtein.Distance(strings.ToUpper(name), setting, nil) }
		nearestName := slices.MinFunc(ListVariables(), func(a, b string) int { return cmp.Compare(getDistance(a), getDistance(b)) })
		if getDistance(nearestName) <= max(2, len(strings.TrimPrefix(nearestName, envPrefix))/4) {
			errs.addf("%s is not a setting: did you mean %s?", name, nearestName)
		}
	}
	return errs
}
