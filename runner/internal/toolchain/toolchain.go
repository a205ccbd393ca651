// Package toolchain resolves the programs that run a unit, and downloads each pinned version once.
package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/opentofu/tofudl/branding"

	"terrace/internal/unit"
	"terrace/runner/internal/flight"
)

// Name identifies Terragrunt, OpenTofu or Terraform.
type Name string

// Executable names.
const (
	Terragrunt Name = "terragrunt"
	OpenTofu   Name = "tofu"
	Terraform  Name = "terraform"
)

// Program is one version of a tool, ready to run.
type Program struct {
	Name Name
	// Path is absolute. Runs must be able to read and execute it.
	Path string
	// Version has no leading "v". It is empty for a build without version information.
	Version string
	// VersionOutput is the output of `--version`.
	VersionOutput string
	// IsLegacy marks a Terragrunt with the old CLI: TERRAGRUNT_* variables, and no `run`.
	IsLegacy bool
}

// Tools are the programs of one unit.
type Tools struct {
	// Terragrunt is zero for a root module without Terragrunt.
	Terragrunt Program
	// Engine is OpenTofu or Terraform.
	Engine Program
}

// Versions returns the exact versions of t. Store them with a plan, and set them in the Spec that is resolved for the
// apply.
func (t Tools) Versions() unit.Versions {
	versions := unit.Versions{Terragrunt: t.Terragrunt.Version}
	if t.Engine.Name == Terraform {
		versions.Terraform = t.Engine.Version
	} else {
		versions.OpenTofu = t.Engine.Version
	}
	return versions
}

// UnavailableError means that a unit requires a tool or version that is not available. A retry will not help.
type UnavailableError struct {
	Tool   string
	Reason string
}

func (e *UnavailableError) Error() string { return e.Tool + ": " + e.Reason }

// Options configure a Toolchain.
type Options struct {
	// Dir contains the downloads. Runs must be able to read and execute it, but not write it.
	Dir string
	// Path is searched like PATH. Empty means the process's PATH.
	Path string
	// Mirror is the base URL that replaces the publishers' download sites. It may be empty.
	Mirror string
}

// Toolchain resolves units to programs. It is safe for concurrent use.
type Toolchain struct {
	options Options
	client  *http.Client
	// The publishers' signing keys. hc-install defaults to HashiCorp's.
	openTofuKey, terraformKey string

	downloads flight.Group[string]
	probes    flight.Group[Program]
	// probeCache maps a file's path, size and modification time to its Program.
	probeCache sync.Map

	hits, misses atomic.Int64
}

// New returns a Toolchain. It performs no I/O.
func New(options Options) *Toolchain {
	options.Path = cmp.Or(options.Path, os.Getenv("PATH"))
	var authTransport transport
	if mirror, err := url.Parse(options.Mirror); err == nil {
		authTransport, mirror.User = transport{mirror.User, mirror.Host}, nil
		options.Mirror = mirror.String()
	}
	return &Toolchain{options: options, client: &http.Client{Transport: authTransport}, openTofuKey: branding.DefaultGPGKey}
}

// Resolve returns the programs for the Kind, Binary and Versions of spec.
func (t *Toolchain) Resolve(ctx context.Context, spec unit.Spec) (Tools, error) {
	engine, file, err := t.selectEngine(spec)
	if err != nil {
		return Tools{}, err
	}
	pinnedVersion := spec.Versions.OpenTofu
	if engine == Terraform {
		pinnedVersion = spec.Versions.Terraform
	}
	var tools Tools
	if tools.Engine, err = t.resolveProgram(ctx, engine, file, pinnedVersion); err != nil {
		return Tools{}, err
	}
	if spec.Kind != unit.RootModule {
		if tools.Terragrunt, err = t.resolveProgram(ctx, Terragrunt, string(Terragrunt), spec.Versions.Terragrunt); err != nil {
			return Tools{}, err
		}
	}
	return tools, nil
}

// selectEngine returns OpenTofu or Terraform, and the file name to look up on PATH. Only the base name of
// terraform_binary is used: the server runs the program to get its version, so a repository must not be able to select
// its own executable.
func (t *Toolchain) selectEngine(spec unit.Spec) (Name, string, error) {
	switch file := path.Base(strings.TrimSpace(spec.Binary)); {
	case spec.Binary == "":
	case strings.HasPrefix(file, string(OpenTofu)), strings.HasPrefix(file, "opentofu"):
		return OpenTofu, file, nil
	case strings.HasPrefix(file, string(Terraform)):
		return Terraform, file, nil
	default:
		return "", "", &UnavailableError{Tool: spec.Binary, Reason: `terraform_binary must name "tofu" or "terraform"`}
	}
	engine := OpenTofu
	hasOnlyTerraform := t.lookPath(string(OpenTofu)) == "" && t.lookPath(string(Terraform)) != ""
	if spec.Versions.OpenTofu == "" && (spec.Versions.Terraform != "" || hasOnlyTerraform) {
		engine = Terraform
	}
	return engine, string(engine), nil
}

func (t *Toolchain) resolveProgram(ctx context.Context, name Name, file, pinnedVersion string) (Program, error) {
	pin, err := parsePin(pinnedVersion)
	if err != nil {
		return Program{}, &UnavailableError{Tool: string(name), Reason: err.Error()}
	}
	reason := "it is not on the server's PATH"
	if installedPath := t.lookPath(file); installedPath != "" {
		installedProgram, err := t.probeProgram(ctx, name, installedPath)
		if err == nil && pin.allows(installedProgram.Version) || err != nil && pin.exactVersion == "" {
			return installedProgram, err
		}
		reason = fmt.Sprintf("the server's version is %s, not %q", cmp.Or(installedProgram.Version, "unknown"), pinnedVersion)
	}
	if pin.exactVersion == "" {
		return Program{}, &UnavailableError{Tool: file, Reason: reason + ". Pin an exact version, and Terrace downloads it"}
	}
	downloadedPath, err := t.download(ctx, name, pin.exactVersion)
	if err != nil {
		return Program{}, err
	}
	return t.probeProgram(ctx, name, downloadedPath)
}

// lookPath skips relative directories, which depend on the server's working directory.
func (t *Toolchain) lookPath(file string) string {
	for _, dir := range filepath.SplitList(t.options.Path) {
		candidate := filepath.Join(dir, file)
		if info, err := os.Stat(candidate); filepath.IsAbs(dir) && err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return candidate
		}
	}
	return ""
}
