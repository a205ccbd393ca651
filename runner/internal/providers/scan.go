package providers

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"

	"terrace/runner/internal/cliflags"
)

// maxModuleDepth terminates a cycle of module calls, which `init` then reports.
const maxModuleDepth = 64

// configScan collects the providers that a configuration requires. It skips unreadable files, which `init` reports.
type configScan struct {
	registry svchost.Hostname
	// moduleDirs maps an installed module's key, such as "vpc.subnets", to its directory.
	moduleDirs  map[string]string
	visitedDirs map[string]bool

	constraints map[address][]string
	// hasRemoteModule is set if any module must be downloaded or located by `get`.
	hasRemoteModule bool
	// hasComputedSource is set if any module source is not a literal.
	hasComputedSource bool
}

func scanConfiguration(call InitCall) *configScan {
	s := &configScan{
		registry: call.defaultRegistry(), moduleDirs: readInstalledModules(call),
		visitedDirs: map[string]bool{}, constraints: map[address][]string{},
	}
	s.visitModule(call.Dir, "")
	// `init` also installs the providers of test modules.
	testDir, hasTestDir := cliflags.GetString(call.Args, "test-directory")
	if !hasTestDir {
		testDir = "tests"
	}
	for _, dir := range []string{call.Dir, filepath.Join(call.Dir, testDir)} {
		for _, source := range listTestModuleSources(dir) {
			s.visitModuleCall(call.Dir, "test", source)
		}
	}
	for key, dir := range s.moduleDirs {
		if strings.HasPrefix(key, "test.") {
			s.visitModule(dir, key)
		}
	}
	return s
}

func readInstalledModules(call InitCall) map[string]string {
	var manifest struct {
		Modules []struct {
			Key string `json:"Key"`
			Dir string `json:"Dir"`
		} `json:"Modules"`
	}
	moduleDirs := map[string]string{}
	content, err := os.ReadFile(filepath.Join(call.dataDir(), "modules", "modules.json"))
	if err == nil && json.Unmarshal(content, &manifest) == nil {
		for _, module := range manifest.Modules {
			moduleDirs[module.Key] = call.resolvePath(module.Dir)
		}
	}
	return moduleDirs
}

// visitModule reads each dir once. Every call of a remote module has its own copy, but one copy represents all that
// come from the same block.
func (s *configScan) visitModule(dir, key string) {
	if s.visitedDirs[dir] || strings.Count(key, ".") > maxModuleDepth {
		return
	}
	s.visitedDirs[dir] = true
	mod := readModule(dir, s.registry == openTofuRegistry)
	for name, required := range mod.providers {
		source := name
		if required.source != "" {
			source = required.source
		}
		provider, err := parseAddress(source, s.registry)
		if err != nil || provider.IsBuiltIn() || source == "terraform" {
			continue
		}
		constraints := slices.Concat(s.constraints[provider], required.constraints)
		slices.Sort(constraints)
		s.constraints[provider] = slices.Compact(constraints)
	}
	for name, source := range mod.moduleSources {
		s.visitModuleCall(dir, strings.TrimPrefix(key+"."+name, "."), source)
	}
}

func (s *configScan) visitModuleCall(callerDir, key, source string) {
	if strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../") {
		s.visitModule(filepath.Join(callerDir, source), key)
		return
	}
	s.hasRemoteModule, s.hasComputedSource = true, s.hasComputedSource || source == ""
	if dir, ok := s.moduleDirs[key]; ok {
		s.visitModule(dir, key)
	}
}
