package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"terrace/runner/internal/checkout"
)

const scratchDirName = "scratch"

// CheckSpec specifies a program that inspects files, such as a policy engine.
type CheckSpec struct {
	// Program is looked up on the operator's PATH.
	Program string   `json:"program"`
	Args    []string `json:"args"`
	// Files maps each path in the working directory to its content.
	Files map[string][]byte `json:"files"`
}

// CheckResult is the exit code and the masked output of a program.
type CheckResult struct {
	Stdout   []byte `json:"stdout"`
	Stderr   []byte `json:"stderr"`
	ExitCode int    `json:"exitCode"`
}

// RunCheck runs spec.Program in the sandbox, without credentials. A non-zero exit code is not an error.
func (r *Runner) RunCheck(ctx context.Context, spec CheckSpec) (CheckResult, error) {
	r.activeRuns.Add(1)
	defer r.activeRuns.Done()

	path, found := lookPath(spec.Program, r.operatorEnv["PATH"])
	if !found {
		return CheckResult{}, &Failure{Summary: spec.Program + " is not installed. Put it on the server's PATH."}
	}
	dir, err := os.MkdirTemp(r.dataPath(scratchDirName), "check")
	if err != nil {
		return CheckResult{}, err
	}
	defer checkout.RemoveAll(dir) //nolint:errcheck // prepareScratch removes leftovers later.
	workDir := filepath.Join(dir, "files")
	if err := writeFiles(workDir, spec.Files); err != nil {
		return CheckResult{}, err
	}
	a, err := r.newAccess(dir, Credentials{IsExclusive: true})
	if err != nil {
		return CheckResult{}, err
	}
	defer a.close()

	stdout, stderr := &dataBuffer{limit: maxTextBytes}, &dataBuffer{limit: maxTextBytes}
	code, err := r.exec(ctx, process{
		path: path, args: append([]string{spec.Program}, spec.Args...), dir: workDir, access: a.withPaths(nil, workDir),
		stdout: stdout, stderr: stderr,
	}, nil)
	if err != nil {
		return CheckResult{}, err
	}
	if stdout.hasOverflowed || stderr.hasOverflowed {
		return CheckResult{}, &Failure{Summary: fmt.Sprintf("%s printed more than %d MiB.", spec.Program, maxTextBytes>>20)}
	}
	masker := r.newMasker(workDir, dir)
	return CheckResult{
		Stdout: []byte(masker.sanitize(string(stdout.data))), Stderr: []byte(masker.sanitize(string(stderr.data))), ExitCode: code,
	}, nil
}

// lookPath finds program in searchPath, which may differ from this process's PATH.
func lookPath(program, searchPath string) (string, bool) {
	for _, dir := range append(filepath.SplitList(searchPath), "") {
		if candidate := resolvePath(dir, program); filepath.IsAbs(candidate) {
			if path, err := exec.LookPath(candidate); err == nil {
				return path, true
			}
		}
	}
	return "", false
}

func writeFiles(dir string, files map[string][]byte) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, content := range files {
		if !filepath.IsLocal(name) {
			return &Failure{Summary: fmt.Sprintf("The path %q is outside the working directory.", name)}
		}
		if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.WriteFile(name, content, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// prepareScratch creates the scratch directory and removes entries older than maxAge. Newer ones may belong to another
// process.
func (r *Runner) prepareScratch(maxAge time.Duration) error {
	dir := r.dataPath(scratchDirName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > maxAge {
			err = errors.Join(err, checkout.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
