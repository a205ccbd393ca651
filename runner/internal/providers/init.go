package providers

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	svchost "github.com/hashicorp/terraform-svchost"

	"terrace/runner/internal/cliflags"
	"terrace/runner/internal/providers/protocol"
)

// InitCall is one `init` call from Terragrunt or the runner.
type InitCall struct {
	// Dir is the root module's directory, and the working directory of Run.
	Dir string
	// DataDir is the value of TF_DATA_DIR, if any.
	DataDir string
	// Args start with "init".
	Args []string
	// IsOpenTofu is false for Terraform.
	IsOpenTofu     bool
	Stdout, Stderr io.Writer
	// Run runs the real binary to completion. Its command is `init`, `get` or `state pull`.
	Run            func(ctx context.Context, args []string, stdout, stderr io.Writer) error
	FetchProviders protocol.FetchFunc
}

// Init runs `init` with providers from the cache. If the command fails, it returns the error from call.Run. Init reads
// and writes the run's files, so call it inside the sandbox. Every run needs its own Init: symbolic links from an
// earlier run may point to evicted providers.
func Init(ctx context.Context, call InitCall) error {
	_, hasPluginDir := cliflags.GetString(call.Args, "plugin-dir")
	if hasPluginDir || len(filterExistingPaths(call.resolvePath("terraform.d/plugins"))) > 0 {
		return call.Run(ctx, call.Args, call.Stdout, call.Stderr) // The unit vendors its providers.
	}
	scanResult := scanConfiguration(call)
	if scanResult.hasRemoteModule && cliflags.GetBool(call.Args, "get", true) {
		// A remote module's requirements are known only after it is downloaded. `init` then reuses the download.
		if err := call.Run(ctx, call.buildGetArgs(scanResult.hasComputedSource), call.Stdout, call.Stderr); err != nil {
			return err
		}
		scanResult = scanConfiguration(call)
	}

	// The state is readable only after `init` has configured the backend, and rarely requires additional providers, so it
	// is read only if the first attempt fails.
	var firstOutput capturedOutput
	hasAllProviders, err := call.attemptInit(ctx, scanResult.constraints, &firstOutput.stdout, &firstOutput.stderr)
	if err != nil && hasAllProviders && ctx.Err() == nil && call.addStateProviders(ctx, scanResult.constraints) {
		_, err = call.attemptInit(ctx, scanResult.constraints, call.Stdout, call.Stderr)
		return err
	}
	_, _ = firstOutput.stdout.WriteTo(call.Stdout)
	_, _ = firstOutput.stderr.WriteTo(call.Stderr)
	return err
}

type capturedOutput struct{ stdout, stderr bytes.Buffer }

// attemptInit runs `init`, and reports whether the cache supplied every provider in constraints.
func (c InitCall) attemptInit(ctx context.Context, constraints map[address][]string, stdout, stderr io.Writer) (bool, error) {
	lock := readLockFile(c)
	var request protocol.Request
	for provider, providerConstraints := range constraints {
		required := protocol.Requirement{Source: provider.String(), Constraints: providerConstraints}
		if !cliflags.GetBool(c.Args, "upgrade", false) {
			required.LockedVersion = lock.getLockedVersion(provider)
		}
		request.Requirements = append(request.Requirements, required)
	}
	slices.SortFunc(request.Requirements, func(a, b protocol.Requirement) int { return cmp.Compare(a.Source, b.Source) })
	response, err := c.FetchProviders(ctx, request)
	if err != nil {
		return false, fmt.Errorf("request providers: %w", err)
	}
	if response.IsUncached {
		return false, c.Run(ctx, c.Args, stdout, stderr)
	}
	if err := lock.addLocalHashes(response.Packages); err != nil {
		return false, fmt.Errorf("add this platform to the lock file: %w", err)
	}
	// With -plugin-dir, `init` queries no other source, and links to each package instead of copying it.
	args := []string{c.Args[0], "-plugin-dir=" + response.EmptyDir}
	for _, pkg := range response.Packages {
		args = append(args, "-plugin-dir="+pkg.Dir)
	}
	if err = c.Run(ctx, append(args, c.Args[1:]...), stdout, stderr); err != nil {
		for _, problem := range response.Errors {
			_, _ = fmt.Fprintf(stderr, "\nError: Terrace could not fetch %s\n", problem)
		}
	}
	return len(response.Errors) == 0, err
}

// addStateProviders adds the state's providers to constraints, and reports whether any was new.
func (c InitCall) addStateProviders(ctx context.Context, constraints map[address][]string) bool {
	var state struct {
		Resources []struct {
			// Provider has the form module.a.provider["registry.opentofu.org/hashicorp/aws"].east.
			Provider string `json:"provider"`
		} `json:"resources"`
	}
	content, err := c.pullState(ctx)
	if err != nil || json.Unmarshal(content, &state) != nil {
		return false
	}
	previousCount := len(constraints)
	for _, resource := range state.Resources {
		_, source, _ := strings.Cut(resource.Provider, `provider["`)
		source, _, _ = strings.Cut(source, `"`)
		provider, err := parseAddress(source, c.defaultRegistry())
		if _, isRequired := constraints[provider]; err != nil || isRequired || provider.IsBuiltIn() {
			continue
		}
		if c.IsOpenTofu && provider.Hostname == terraformRegistry {
			provider.Hostname = openTofuRegistry // OpenTofu does the same for a state written by Terraform.
		}
		if _, isRequired := constraints[provider]; !isRequired {
			constraints[provider] = nil
		}
	}
	return len(constraints) > previousCount
}

// pullState temporarily renames the lock file, because `state pull` fails while a locked provider is not installed.
func (c InitCall) pullState(ctx context.Context) (_ []byte, err error) {
	lock := c.resolvePath(lockFileName)
	if hiddenPath := lock + ".hidden"; os.Rename(lock, hiddenPath) == nil {
		defer func() { err = errors.Join(err, os.Rename(hiddenPath, lock)) }()
	}
	var state bytes.Buffer
	err = c.Run(ctx, append([]string{"state", "pull"}, c.buildVariableArgs(false)...), &state, io.Discard)
	return state.Bytes(), err
}

func (c InitCall) buildGetArgs(hasComputedSource bool) []string {
	args := slices.Concat([]string{"get", "-no-color"}, c.buildVariableArgs(hasComputedSource), cliflags.Select(c.Args, "test-directory"))
	if cliflags.GetBool(c.Args, "upgrade", false) {
		args = append(args, "-update")
	}
	return args
}

// buildVariableArgs returns the -var and -var-file arguments. OpenTofu needs them for every command, because variables
// can affect sources, backends and encryption. Terraform versions without computed module sources reject them.
func (c InitCall) buildVariableArgs(hasComputedSource bool) []string {
	if !c.IsOpenTofu && !hasComputedSource {
		return nil
	}
	return cliflags.Select(c.Args, "var", "var-file")
}

func (c InitCall) defaultRegistry() svchost.Hostname {
	if c.IsOpenTofu {
		return openTofuRegistry
	}
	return terraformRegistry
}

func (c InitCall) dataDir() string { return c.resolvePath(cmp.Or(c.DataDir, ".terraform")) }

func (c InitCall) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}
