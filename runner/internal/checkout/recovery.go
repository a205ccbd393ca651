package checkout

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"terrace/runner/bundle"
)

// protectedMarkerFile is next to a checkout's tree, inaccessible to the run. It contains "NAME/PATH", where PATH is
// relative to Root.
const protectedMarkerFile = "protected"

func (p Pool) recoveredDir() string { return filepath.Join(p.Dir, "rescued") }

// ProtectFile preserves file, if the run writes it, beyond the checkout's removal and a server crash, until
// DrainRecoveredFiles returns it as name. It does nothing if name is empty.
func (c *Checkout) ProtectFile(file, name string) error {
	if name == "" {
		return nil
	}
	return os.WriteFile(filepath.Join(c.Dir, protectedMarkerFile), []byte(name+"/"+file), 0o600)
}

// DrainRecoveredFiles calls save for each protected file that a run wrote, and removes the file if save succeeds.
func (p Pool) DrainRecoveredFiles(save func(name string, content []byte) error) error {
	files, errs := listPaths(p.recoveredDir())
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err == nil {
			err = save(filepath.Base(file), content)
		}
		if err == nil {
			err = os.Remove(file)
		}
		errs = errors.Join(errs, err)
	}
	return errs
}

// Prune removes unlocked checkouts, which a killed server left, and spare trees that have been unused for spareTTL.
func (p Pool) Prune() error {
	scopeDirs, errs := listPaths(p.activeDir())
	for _, scopeDir := range scopeDirs {
		_ = os.Remove(filepath.Join(scopeDir, "name")) // The first release wrote this file.
		checkoutDirs, err := listPaths(scopeDir)
		errs = errors.Join(errs, err)
		for _, checkoutDir := range checkoutDirs {
			lock, err := tryLockDir(checkoutDir)
			if lock != nil {
				err = p.removeCheckout(checkoutDir, lock)
			}
			errs = errors.Join(errs, err)
		}
		_ = os.Remove(scopeDir) // This fails if it contains a checkout.
	}
	return errors.Join(errs, p.pruneSpares())
}

// removeCheckout removes checkoutDir, unless that would lose a protected file, and closes lock.
func (p Pool) removeCheckout(checkoutDir string, lock *os.File) error {
	err := p.recoverProtectedFile(checkoutDir)
	if err == nil {
		err = RemoveAll(checkoutDir)
	}
	return errors.Join(err, lock.Close())
}

// recoverProtectedFile copies the protected file of checkoutDir, if any, to recoveredDir.
func (p Pool) recoverProtectedFile(checkoutDir string) error {
	marker, err := os.ReadFile(filepath.Join(checkoutDir, protectedMarkerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	name, file, _ := strings.Cut(string(marker), "/")
	if content := readRegularFile(getRepoRoot(checkoutDir), file); len(content) > 0 {
		tempFile := filepath.Join(checkoutDir, "rescuing")
		err := errors.Join(os.MkdirAll(p.recoveredDir(), 0o700), os.WriteFile(tempFile, content, 0o600))
		if err == nil {
			err = os.Rename(tempFile, filepath.Join(p.recoveredDir(), name))
		}
		if err != nil {
			return fmt.Errorf("recover the %s of an earlier run: %w", filepath.Base(file), err)
		}
	}
	return os.Remove(filepath.Join(checkoutDir, protectedMarkerFile))
}

// readRegularFile returns nil unless name is a regular file under dir.
func readRegularFile(dir, name string) []byte {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil
	}
	defer root.Close()
	file, err := bundle.OpenRegular(root, name)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, bundle.MaxBytes))
	return content
}
