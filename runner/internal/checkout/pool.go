// Package checkout gives each run a clean working tree.
//
// Plans and states contain absolute paths, so the path of a checkout depends only on its repository and unit, and one
// run at a time uses it. After a run, its changes are removed and the tree is kept as a spare. The next run on that
// repository moves the tree to its own path and lets git update it. The number of trees is therefore the peak number of
// concurrent runs.
package checkout

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// spareTTL is how long an unused spare tree is kept.
const spareTTL = 24 * time.Hour

// Pool manages the checkouts in a directory. Several processes may share it.
type Pool struct {
	// Dir is absolute and contains no symbolic links.
	Dir string
}

func (p Pool) spareDir() string { return filepath.Join(p.Dir, "spare") }

func (p Pool) pruneSpares() error {
	spares, err := listPaths(p.spareDir())
	if err != nil {
		return err
	}
	for _, spare := range spares {
		info, err := os.Stat(spare)
		if err != nil || time.Since(info.ModTime()) < spareTTL {
			continue
		}
		// Rename first, so that no run takes a partly removed tree.
		trashDir := filepath.Join(p.spareDir(), "old-"+computeShortHash(spare))
		if os.Rename(spare, trashDir) == nil {
			if err := RemoveAll(trashDir); err != nil {
				return err
			}
		}
	}
	return nil
}

// lockDir creates dir and waits for its lock. The lock holder may remove dir.
func lockDir(ctx context.Context, dir string) (*os.File, error) {
	for {
		lock, err := tryLockDir(dir)
		if lock != nil || err != nil {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func tryLockDir(dir string) (*os.File, error) {
	var lock *os.File
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		lock, err = os.Open(dir)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil, nil // Another run removed it concurrently.
	}
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil && isSameFile(lock, dir) {
		return lock, nil
	}
	lock.Close()
	if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return nil, nil
}

func isSameFile(file *os.File, path string) bool {
	fileInfo, fileErr := file.Stat()
	pathInfo, pathErr := os.Stat(path)
	return fileErr == nil && pathErr == nil && os.SameFile(fileInfo, pathInfo)
}

// RemoveAll removes path recursively, including read-only directories. It does not follow symbolic links.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}

// listPaths returns the paths of the entries in dir, or none if dir does not exist.
func listPaths(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = filepath.Join(dir, entry.Name())
	}
	return paths, nil
}

func computeShortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
