package config

import (
	"cmp"
	"errors"
	"runtime"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/alecthomas/kong"

	"terrace/vcs"
)

// A run mostly waits for cloud APIs, so runs can share CPUs and memory is the limit. The provider uses most of a run's
// memory.
const (
	runsPerCPU      = 4
	memoryPerRun    = 768 << 20
	memoryForServer = 512 << 20
	maxDefaultRuns  = 32
)

// Load reads the secret files and validates the settings.
func (s *Storage) Load() error {
	makeAbsolute(&s.DataDir)
	if err := readSecrets(s.listSecrets()); err != nil {
		return err
	}
	var errs problems
	s.check(&errs)
	return errors.Join(errs...)
}

// Load reads the secret files, sets the machine-dependent defaults, and validates the settings. It searches environ, in
// the format of os.Environ, for misspelled variables. The error joins all validation errors, each of which states its
// fix.
func (s *Server) Load(environ []string) error {
	s.normalize()
	errs := findMisspelledVariables(environ)
	if err := readSecrets(s.listSecrets()); err != nil {
		// Validation would only add that these secrets are missing.
		return errors.Join(append(errs, err)...)
	}
	s.check(&errs)
	return errors.Join(errs...)
}

func (s *Server) normalize() {
	s.GitHub.Kind, s.GitLab.Kind, s.Gitea.Kind = vcs.GitHub, vcs.GitLab, vcs.Gitea
	for _, rawURL := range []*string{&s.PublicURL, &s.ToolMirror, &s.GitHub.URL, &s.GitLab.URL, &s.Gitea.URL} {
		*rawURL = strings.TrimRight(strings.TrimSpace(*rawURL), "/")
	}
	s.GitHub.URL = cmp.Or(s.GitHub.URL, "https://github.com")
	s.GitLab.URL = cmp.Or(s.GitLab.URL, "https://gitlab.com")
	for _, value := range []*string{&s.Listen, &s.CommandWord, &s.LogFormat, &s.Tool} {
		*value = strings.ToLower(strings.TrimSpace(*value))
	}
	makeAbsolute(&s.DataDir, &s.RulesFile, &s.ModuleSSHKeyFile, &s.ModuleKnownHostsFile)
	s.RepoAllowlist = removeBlanks(s.RepoAllowlist)
	s.SandboxWritable = removeBlanks(s.SandboxWritable)
	if s.Parallelism == 0 {
		memoryBytes, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)() // An unknown limit is 0, which yields one run.
		s.Parallelism = computeDefaultParallelism(runtime.GOMAXPROCS(0), int64(memoryBytes))
	}
}

// makeAbsolute expands each path in place. Unlike kong's path type, it does not turn an empty path into the working
// directory.
func makeAbsolute(paths ...*string) {
	for _, path := range paths {
		if *path = strings.TrimSpace(*path); *path != "" {
			*path = kong.ExpandPath(*path)
		}
	}
}

func computeDefaultParallelism(cpuCount int, memoryBytes int64) int {
	return max(1, min(runsPerCPU*cpuCount, int((memoryBytes-memoryForServer)/memoryPerRun), maxDefaultRuns))
}
