// Package testtools finds the pinned programs that `make tools` installs, and builds the terrace binary for tests.
//
// Importing it puts those programs first on PATH, so that `go test` uses the same ones as `make test`.
package testtools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// moduleRoot is resolved before any test can change the working directory.
var moduleRoot = findRoot()

func init() { //nolint:gochecknoinits // Parallel tests cannot change the environment, so it is done before they start.
	path := []string{JoinToolsDir("bin"), JoinToolsDir("env", "bin"), os.Getenv("PATH")}
	if err := os.Setenv("PATH", strings.Join(path, string(filepath.ListSeparator))); err != nil {
		panic(err)
	}
}

// JoinRoot joins elem to the module's root directory.
func JoinRoot(elem ...string) string {
	return filepath.Join(moduleRoot, filepath.Join(elem...))
}

// JoinToolsDir joins elem to the directory that `make tools` populates: env contains the pinned programs, old the
// oldest supported Terragrunt and OpenTofu, and npm the API descriptions.
func JoinToolsDir(elem ...string) string {
	return JoinRoot(".tools", filepath.Join(elem...))
}

// FindProgram returns the path of program, and fails the test if it is not installed.
func FindProgram(tb testing.TB, program string) string {
	tb.Helper()
	path, err := exec.LookPath(program)
	require.NoError(tb, err, "run `make tools`, and see the prerequisites in CONTRIBUTING.md")
	return path
}

// ProviderMirrorDir returns an unpacked filesystem mirror with hashicorp/random and hashicorp/tls for
// registry.terraform.io.
func ProviderMirrorDir() string {
	return JoinToolsDir("env", "plugins")
}

// WriteCLIConfig writes a file for TF_CLI_CONFIG_FILE to dir and returns its path. With it, OpenTofu and Terraform find
// the pinned providers under their own registry's name, without network access.
func WriteCLIConfig(dir string) (string, error) {
	return WriteCLIConfigForMirror(dir, ProviderMirrorDir())
}

// WriteCLIConfigForMirror is WriteCLIConfig for the providers in the unpacked filesystem mirror at source.
func WriteCLIConfigForMirror(dir, source string) (string, error) {
	mirror := filepath.Join(dir, "provider-mirror")
	pinnedDir := filepath.Join(source, "registry.terraform.io")
	packages, err := filepath.Glob(filepath.Join(pinnedDir, "*", "*", "*", "*"))
	if err != nil {
		return "", err
	}
	for _, host := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		for _, packageDir := range packages {
			link := filepath.Join(mirror, host, strings.TrimPrefix(packageDir, pinnedDir))
			if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
				return "", err
			}
			if err := os.Symlink(packageDir, link); err != nil {
				return "", err
			}
		}
	}
	path := filepath.Join(dir, "cli.tfrc")
	text := fmt.Sprintf("disable_checkpoint = true\nprovider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", mirror)
	return path, os.WriteFile(path, []byte(text), 0o644)
}

// findRoot searches the parent directories for go.mod. A test binary that is re-executed in another directory finds
// none, but has inherited the correct PATH.
func findRoot() string {
	workDir, _ := os.Getwd()
	for dir := workDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return os.DevNull
}
