package runner

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terrace/runner/sandbox"
)

// access is the environment and the sandbox policy of a process.
type access struct {
	env    environment
	policy sandbox.Policy
	// tempSymlink is a short alias for the temporary directory, or "" if none is needed.
	tempSymlink string
}

// Providers listen on a Unix socket in the temporary directory, and a socket path is limited to about 100 bytes.
const maxTempDirLength = 75

// buildPerformanceEnv returns variables that speed up Terragrunt, OpenTofu and Terraform. The operator's values take
// precedence.
func (r *Runner) buildPerformanceEnv() environment {
	env := environment{"GOGC": "400"}
	if r.options.Sandbox && sandbox.CanRestrictSockets() {
		// Plugin TLS generates P-521 keys at each provider start, to keep other processes from using the provider's socket.
		// The sandbox already enforces that.
		env["TF_DISABLE_PLUGIN_TLS"] = "1"
	}
	return env
}

// newAccess creates private home and temporary directories in dir. The caller must close the result.
func (r *Runner) newAccess(dir string, credentials Credentials) (access, error) {
	unitEnv := parseEnvironment(credentials.Env)
	home, tempDir := filepath.Join(dir, "home"), filepath.Join(dir, "tmp")
	if err := errors.Join(os.MkdirAll(home, 0o700), os.Mkdir(tempDir, 0o700)); err != nil {
		return access{}, err
	}
	a := access{env: r.buildPerformanceEnv().merge(r.operatorEnv), policy: sandbox.Policy{
		HiddenPaths:   append([]string{r.options.DataDir}, r.options.HiddenPaths...),
		ReadablePaths: []string{r.options.SelfPath},
		WritablePaths: append([]string{home, tempDir}, r.options.WritablePaths...),
	}}
	if credentials.IsExclusive {
		a.env = a.env.removeIf(isCredential)
		a.policy.HiddenPaths = append(a.policy.HiddenPaths, r.listCredentialFiles(unitEnv)...)
	}
	if r.options.Sandbox || credentials.IsExclusive {
		a.env = a.env.removeIf(func(name string) bool { return name == "XDG_CACHE_HOME" || name == "XDG_STATE_HOME" })
		a.env["HOME"] = home
	}
	if r.options.Sandbox && !credentials.IsExclusive && r.operatorEnv["HOME"] != "" {
		if err := mirrorHome(r.operatorEnv["HOME"], home, ".", a.policy); err != nil {
			return access{}, err
		}
	}
	a.env = a.env.merge(unitEnv, buildNonInteractiveEnv(), environment{"TMPDIR": tempDir}).removeIf(isReservedVariable)
	if len(tempDir) > maxTempDirLength {
		a.tempSymlink = filepath.Join(os.TempDir(), "terrace-"+rand.Text()[:12])
		a.env["TMPDIR"] = a.tempSymlink
		return a, os.Symlink(tempDir, a.tempSymlink)
	}
	return a, nil
}

func (a access) close() {
	if a.tempSymlink != "" {
		_ = os.Remove(a.tempSymlink) // A leftover link dangles once the run directory is removed.
	}
}

func (a access) withPaths(readable []string, writable ...string) access {
	a.policy.ReadablePaths = slices.Concat(a.policy.ReadablePaths, readable)
	a.policy.WritablePaths = slices.Concat(a.policy.WritablePaths, writable)
	return a
}

func (a access) withEnv(env environment) access {
	a.env = env
	return a
}

// cloudConfigDirs are the directories in which cloud CLIs store both credentials and caches, and which they expect to
// be writable.
var cloudConfigDirs = []string{".aws", ".azure", ".config/gcloud", ".docker", ".kube", ".oci", ".terraform.d"}

// listCredentialFiles returns the operator's credential files, except those that a variable in unitEnv refers to.
func (r *Runner) listCredentialFiles(unitEnv environment) []string {
	var files []string
	if home := r.operatorEnv["HOME"]; home != "" {
		files = resolvePaths(home, slices.Concat(cloudConfigDirs, []string{".ssh", ".netrc", ".git-credentials", ".vault-token", ".config/sops"}))
	}
	for name, value := range r.operatorEnv {
		if !isCredential(name) || !filepath.IsAbs(value) {
			continue
		}
		if info, err := os.Stat(value); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 == 0 {
			files = append(files, filepath.Clean(value))
		}
	}
	return slices.DeleteFunc(files, func(file string) bool {
		for _, value := range unitEnv {
			if sandbox.ContainsPath(file, value) {
				return true
			}
		}
		return false
	})
}

// mirrorHome populates subdir of privateHome with symbolic links into operatorHome. It omits caches, and copies the
// top-level files of cloudConfigDirs, so that a CLI can refresh its tokens without affecting other runs.
func mirrorHome(operatorHome, privateHome, subdir string, policy sandbox.Policy) error {
	entries, _ := os.ReadDir(filepath.Join(operatorHome, subdir)) // A run cannot read what the server cannot read.
	isCloudConfigDir := slices.Contains(cloudConfigDirs, subdir)
	for _, entry := range entries {
		name := filepath.Join(subdir, entry.Name())
		source, target := filepath.Join(operatorHome, name), filepath.Join(privateHome, name)
		var err error
		switch {
		case name == ".cache" || isCloudConfigDir && slices.Contains([]string{"cache", "http-cache", "cli", "logs", "commands"}, entry.Name()):
		case slices.ContainsFunc(cloudConfigDirs, func(home string) bool { return sandbox.ContainsPath(name, home) }) || name == ".local":
			if err = os.Mkdir(target, 0o700); err == nil {
				err = mirrorHome(operatorHome, privateHome, name, policy)
			}
		case isCloudConfigDir && isSmallFile(entry) && !policy.IsHidden(source):
			if content, readErr := os.ReadFile(source); readErr == nil {
				err = os.WriteFile(target, content, 0o600)
			}
		default:
			err = os.Symlink(source, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isSmallFile(entry fs.DirEntry) bool {
	info, err := entry.Info()
	return err == nil && info.Mode().IsRegular() && info.Size() <= 16<<20 && !strings.HasSuffix(entry.Name(), ".log")
}
