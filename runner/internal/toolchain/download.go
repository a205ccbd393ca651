package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	downloadTimeout = 15 * time.Minute
	// programMode is checked at each use, because the sandbox does not prevent a run from changing a mode.
	programMode = 0o555
)

// download returns the path of the program, downloading it if necessary. Its directory is renamed into place once it is
// complete and verified.
func (t *Toolchain) download(ctx context.Context, name Name, version string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(t.options.Dir, string(name)+"-"+version))
	if err != nil {
		return "", err
	}
	return t.downloads.Do(ctx, dir, func(ctx context.Context) (string, error) {
		path := filepath.Join(dir, string(name))
		if info, err := os.Stat(path); err == nil && info.Mode().Perm() == programMode {
			t.hits.Add(1)
			return path, os.Chtimes(dir, time.Time{}, time.Now())
		}
		t.misses.Add(1)
		ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
		defer cancel()
		err := t.install(ctx, name, version, dir)
		if errors.Is(err, errNoRelease) {
			reason := fmt.Sprintf("there is no version %s for this platform at %s", version, t.getReleaseBaseURL(name))
			return "", &UnavailableError{Tool: string(name), Reason: reason}
		}
		if err != nil {
			return "", fmt.Errorf("download %s %s: %w", name, version, err)
		}
		return path, nil
	})
}

func (t *Toolchain) install(ctx context.Context, name Name, version, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	stagingDir, err := os.MkdirTemp(filepath.Dir(dir), ".partial-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stagingDir)

	path := filepath.Join(stagingDir, string(name))
	switch name {
	case Terragrunt:
		err = t.fetchTerragrunt(ctx, version, path)
	case OpenTofu:
		err = t.fetchOpenTofu(ctx, version, path)
	case Terraform:
		err = t.fetchTerraform(ctx, version, stagingDir)
	}
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(programMode), file.Sync(), file.Close(), os.Chmod(stagingDir, 0o755)); err != nil {
		return err
	}
	// Do not cache a program that fails to start, or it would never be downloaded again.
	if _, err := t.runWithFlag(ctx, path, "--version"); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(stagingDir, dir)
}

// Stats returns how often a version that is not on PATH was found on disk, and how often it was downloaded.
func (t *Toolchain) Stats() (hits, misses int64) { return t.hits.Load(), t.misses.Load() }

// Prune removes the versions that have been unused for maxIdle, which must be longer than any run.
func (t *Toolchain) Prune(maxIdle time.Duration) error {
	entries, err := os.ReadDir(t.options.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > maxIdle {
			err = errors.Join(err, os.RemoveAll(filepath.Join(t.options.Dir, entry.Name())))
		}
	}
	return err
}
