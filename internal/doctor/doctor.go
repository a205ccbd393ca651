// Package doctor checks the server's prerequisites and suggests a fix for each failure.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"terrace/internal/config"
	"terrace/internal/config/serverrules"
	"terrace/internal/embeddedpg"
	"terrace/internal/git"
	"terrace/internal/policy"
	"terrace/internal/pullrequest"
	"terrace/internal/server"
	"terrace/migrations"
	"terrace/runner/sandbox"
	"terrace/vcs"
)

// Finding is the result of one check. Fix is empty if the check passed.
type Finding struct {
	vcs.Finding

	Component string
}

type checker struct {
	settings *config.Server
	environ  []string
}

// checkTimeout limits the duration of each check.
const checkTimeout = 30 * time.Second

// RunChecks runs every check, even after a failure. It modifies nothing that a running server uses.
func RunChecks(ctx context.Context, settings *config.Server, environ []string) iter.Seq[Finding] {
	c := checker{settings: settings, environ: environ}
	checks := []struct {
		component string
		run       func(context.Context) []vcs.Finding
	}{
		{"settings", c.checkSettings},
		{"rules", c.checkRules},
		{"disk", c.checkDisk},
		{"database", c.checkDatabase},
		{"forges", c.checkForges},
		{"git", checkGit},
		{"tools", c.checkTools},
		{"sandbox", c.checkSandbox},
	}
	return func(yield func(Finding) bool) {
		for _, entry := range checks {
			checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
			findings := entry.run(checkCtx)
			cancel()
			for _, finding := range findings {
				if !yield(Finding{Finding: finding, Component: entry.component}) {
					return
				}
			}
		}
	}
}

func newSuccess(format string, args ...any) []vcs.Finding {
	return []vcs.Finding{{Text: fmt.Sprintf(format, args...)}}
}

func newFailure(err error, fix string) []vcs.Finding {
	return []vcs.Finding{{Text: err.Error(), Fix: fix}}
}

func (c checker) checkSettings(context.Context) []vcs.Finding {
	err := c.settings.Load(c.environ)
	if err == nil {
		return newSuccess("The settings are valid. Parallelism is %d.", c.settings.Parallelism)
	}
	var findings []vcs.Finding
	for line := range strings.Lines(err.Error()) {
		findings = append(
			findings,
			vcs.Finding{Text: strings.TrimSpace(line), Fix: "Correct the setting. `terrace server --help` lists every setting."},
		)
	}
	return findings
}

func (c checker) checkRules(context.Context) []vcs.Finding {
	if c.settings.RulesFile == "" {
		return newSuccess("There is no rules file, so an apply needs one approval.")
	}
	if _, err := serverrules.Load(c.settings.RulesFile); err != nil {
		return newFailure(err, "Fix the file at TERRACE_RULES_FILE.")
	}
	return newSuccess("%s is valid.", c.settings.RulesFile)
}

func (c checker) checkDisk(context.Context) []vcs.Finding {
	tempDir, err := c.createTempDir()
	if err != nil {
		return newFailure(err, "Set TERRACE_DATA_DIR to a directory that this user can write to.")
	}
	defer os.RemoveAll(tempDir)
	return newSuccess("%s is writable.", c.settings.DataDir)
}

func (c checker) createTempDir() (string, error) {
	if err := os.MkdirAll(c.settings.DataDir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(c.settings.DataDir, "doctor")
}

func (c checker) checkDatabase(ctx context.Context) []vcs.Finding {
	db, err := server.Connect(ctx, c.settings.Storage, pullrequest.ServerInfo{})
	_, isNewerSchema := errors.AsType[*migrations.NewerSchemaError](err)
	switch {
	case errors.Is(err, embeddedpg.ErrNotRunning):
		if err := embeddedpg.CheckInstalled(ctx); err != nil {
			return newFailure(err, "Install PostgreSQL's server programs, or set TERRACE_DATABASE_URL.")
		}
		return newSuccess("PostgreSQL is installed. The server will start an embedded instance.")
	case errors.Is(err, migrations.ErrSchemaOutdated):
		return newSuccess("The database is reachable. The server will migrate it at startup.")
	case isNewerSchema:
		return newFailure(err, "Run the newer release.")
	case err != nil:
		return newFailure(err,
			"Check TERRACE_DATABASE_URL, that its user may create tables, and that TERRACE_ENCRYPTION_KEY lists the key in use.")
	}
	defer db.Close()
	return newSuccess("The database is reachable, its schema is current, and the encryption key is valid.")
}

func (c checker) checkForges(ctx context.Context) []vcs.Finding {
	forges, err := server.NewForges(c.settings, func(_ vcs.Kind, transport http.RoundTripper) http.RoundTripper { return transport })
	if err != nil {
		return newFailure(err, "Fix that forge's settings.")
	}
	var allFindings []vcs.Finding
	for _, kind := range slices.Sorted(maps.Keys(forges)) {
		findings, err := forges[kind].CheckCredentials(ctx)
		if err != nil {
			findings = newFailure(
				err,
				fmt.Sprintf("Check TERRACE_%s_URL, the network, and SSL_CERT_FILE if the forge has a private CA.", strings.ToUpper(string(kind))),
			)
		}
		for _, finding := range findings {
			allFindings = append(allFindings, vcs.Finding{Text: string(kind) + ": " + finding.Text, Fix: finding.Fix})
		}
	}
	return allFindings
}

func checkGit(ctx context.Context) []vcs.Finding {
	version, err := git.CheckVersion(ctx)
	if err != nil {
		return newFailure(err, "Install a current git.")
	}
	return newSuccess("%s", version)
}

func (c checker) checkTools(ctx context.Context) []vcs.Finding {
	tempDir, err := os.MkdirTemp("", "terrace-doctor")
	if err != nil {
		return newFailure(err, "Set TMPDIR to a directory that this user can write to.")
	}
	defer os.RemoveAll(tempDir)
	// The sandbox has a separate check, and a server may be using the data directory.
	settings := *c.settings
	settings.DataDir = tempDir
	_ = settings.Sandbox.UnmarshalText([]byte("off")) // "off" always parses.
	toolRunner, err := server.NewRunner(ctx, &settings, &serverrules.Config{})
	if err != nil {
		return newFailure(err, "Install what is missing, or add its directory to PATH.")
	}
	defer toolRunner.Close()
	if _, err := exec.LookPath(policy.Program); err != nil {
		return newSuccess("Terragrunt and OpenTofu or Terraform run. %s is not installed, so any policy would block its plans.", policy.Program)
	}
	return newSuccess("Terragrunt and OpenTofu or Terraform run, and %s is installed for policies.", policy.Program)
}

func (c checker) checkSandbox(context.Context) []vcs.Finding {
	if !c.settings.Sandbox.Enabled() {
		return newSuccess("The sandbox is disabled, so a pull request's code can read Terrace's own secrets.")
	}
	if err := sandbox.CheckAvailable(); err != nil {
		return newFailure(err, "Use Linux 5.19 or later with Landlock, or set TERRACE_SANDBOX=off, which exposes secrets to pull requests.")
	}
	return newSuccess("Landlock confines runs.")
}
