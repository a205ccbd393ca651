package embeddedpg

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// installation is a directory of PostgreSQL server executables.
type installation struct {
	dir   string
	major int
}

func (i installation) binaryPath(name string) string { return filepath.Join(i.dir, name) }

// listServerBinaries returns the postgres executables on this machine: the one on PATH, then Debian's, newest first.
func listServerBinaries() []string {
	paths, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin/postgres")
	if pathBinary, err := exec.LookPath("postgres"); err == nil {
		// A symbolic link on PATH may have no initdb in its directory.
		if target, err := filepath.EvalSymlinks(pathBinary); err == nil {
			paths = append(paths, target)
		}
	}
	slices.Reverse(paths)
	return paths
}

// findInstallation returns the first of candidates with the version major, or with any version if major is 0.
func findInstallation(ctx context.Context, candidates []string, major int) (installation, error) {
	var otherVersions []string
	for _, candidate := range candidates {
		output, err := exec.CommandContext(ctx, candidate, "--version").Output()
		if err != nil {
			return installation{}, fmt.Errorf("run %s: %w", candidate, err)
		}
		install := installation{dir: filepath.Dir(candidate)}
		if _, err := fmt.Sscanf(string(output), "postgres (PostgreSQL) %d", &install.major); err != nil {
			return installation{}, fmt.Errorf("read the version of %s from %q: %w", candidate, output, err)
		}
		if major == 0 || major == install.major {
			return install, nil
		}
		otherVersions = append(otherVersions, fmt.Sprintf("%d in %s", install.major, install.dir))
	}
	if len(otherVersions) == 0 {
		return installation{}, errors.New("there is no postgres program on PATH or in /usr/lib/postgresql: " +
			"install PostgreSQL's server, or set TERRACE_DATABASE_URL to a database that runs elsewhere")
	}
	return installation{}, fmt.Errorf("the data was written by PostgreSQL %d, and this machine has only %s: "+
		"install PostgreSQL %[1]d and put it on PATH, or convert the data with pg_upgrade", major, strings.Join(otherVersions, " and "))
}

// CheckInstalled returns an error unless a PostgreSQL server is installed.
func CheckInstalled(ctx context.Context) error {
	_, err := findInstallation(ctx, listServerBinaries(), 0)
	return err
}
