package toolchain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/mod/semver"
)

// firstNewCLIVersion is the first Terragrunt version in which `run` is not experimental.
const firstNewCLIVersion = "v0.78.0"

// probeProgram identifies the program at path, and caches the result until the file changes.
func (t *Toolchain) probeProgram(ctx context.Context, name Name, path string) (Program, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Program{}, err
	}
	cacheKey := fmt.Sprint(path, info.Size(), info.ModTime().UnixNano())
	return t.probes.Do(ctx, cacheKey, func(ctx context.Context) (Program, error) {
		value, _ := t.probeCache.Load(cacheKey)
		if program, ok := value.(Program); ok {
			return program, nil
		}
		program, err := t.identifyProgram(ctx, name, path)
		if err == nil {
			t.probeCache.Store(cacheKey, program)
		}
		return program, err
	})
}

func (t *Toolchain) identifyProgram(ctx context.Context, name Name, path string) (Program, error) {
	text, err := t.runWithFlag(ctx, path, "--version")
	if err != nil {
		return Program{}, err
	}
	program := Program{Name: name, Path: path, VersionOutput: text}
	// As in "OpenTofu v1.11.5" and "terragrunt version v1.0.6".
	firstLine, _, _ := strings.Cut(text, "\n")
	for field := range strings.FieldsSeq(firstLine) {
		if version := strings.TrimPrefix(field, "v"); semver.IsValid("v" + version) {
			program.Version = version
		}
	}
	switch {
	case name != Terragrunt && program.Version == "":
		return Program{}, &UnavailableError{Tool: path, Reason: fmt.Sprintf("unrecognized version output %.80q", firstLine)}
	case name != Terragrunt:
		// One of OpenTofu and Terraform may be installed under the other's name.
		if program.Name = Terraform; strings.HasPrefix(firstLine, "OpenTofu") {
			program.Name = OpenTofu
		}
	case program.Version != "":
		program.IsLegacy = semver.Compare("v"+program.Version, firstNewCLIVersion) < 0
	default:
		helpText, err := t.runWithFlag(ctx, path, "--help")
		if err != nil {
			return Program{}, err
		}
		program.IsLegacy = strings.Contains(helpText, "--terragrunt-")
	}
	return program, nil
}

func (t *Toolchain) runWithFlag(ctx context.Context, path, flag string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for {
		cmd := exec.CommandContext(ctx, path, flag)
		// Without settings and outside any module, the output depends only on the program.
		cmd.Dir, cmd.WaitDelay = "/", time.Second
		cmd.Env = []string{"PATH=" + t.options.Path, "HOME=" + os.Getenv("HOME"), "CHECKPOINT_DISABLE=1"}
		out, err := cmd.Output()
		if err == nil {
			return string(out), nil
		}
		// A child forked while the download was being written keeps the file open until it calls exec.
		if !errors.Is(err, syscall.ETXTBSY) {
			return "", fmt.Errorf("run %s %s: %w", path, flag, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
}
