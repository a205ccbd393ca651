package lfs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"terrace/internal/git"
)

// UnavailableError means that an object cannot be obtained, and that a retry will not change that.
type UnavailableError struct{ Cause string }

func (e *UnavailableError) Error() string { return e.Cause }

// Store is a directory of objects, in the layout that git-lfs uses.
type Store struct{ Dir string }

// GetPath returns the file that has the content of pointer.
func (s Store) GetPath(pointer Pointer) string {
	return filepath.Join(s.Dir, "objects", pointer.OID[:2], pointer.OID[2:4], pointer.OID)
}

// Add stores content, which must match pointer.
func (s Store) Add(pointer Pointer, content io.Reader) error {
	const dirMode = 0o750
	name := s.GetPath(pointer)
	if err := os.MkdirAll(filepath.Dir(name), dirMode); err != nil {
		return fmt.Errorf("create the Git LFS directory: %w", err)
	}
	file, err := os.CreateTemp(filepath.Dir(name), "download-")
	if err != nil {
		return fmt.Errorf("create a Git LFS object: %w", err)
	}
	defer os.Remove(file.Name())
	if err := errors.Join(CopyVerified(file, content, pointer), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), name); err != nil {
		return fmt.Errorf("store a Git LFS object: %w", err)
	}
	return nil
}

// CopyVerified copies content to destination, and returns an [*UnavailableError] if it does not match pointer.
func CopyVerified(destination io.Writer, content io.Reader, pointer Pointer) error {
	sum := sha256.New()
	if _, err := io.Copy(io.MultiWriter(destination, sum), io.LimitReader(content, pointer.Size+1)); err != nil {
		return fmt.Errorf("copy Git LFS object %s: %w", pointer.OID, err)
	}
	if hex.EncodeToString(sum.Sum(nil)) != pointer.OID {
		return &UnavailableError{Cause: "the object's content does not match its pointer"}
	}
	return nil
}

// OpenInClone opens the object of pointer that git-lfs has stored in the user's clone repo.
func OpenInClone(ctx context.Context, repo git.Repo, pointer Pointer) (io.ReadCloser, error) {
	gitDir, err := repo.Run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	dir, _ := repo.Run(ctx, "config", "--type=path", "lfs.storage") // It fails if the setting is absent.
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(gitDir, cmp.Or(dir, "lfs"))
	}
	file, err := os.Open(Store{Dir: dir}.GetPath(pointer))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &UnavailableError{Cause: "this clone does not have the object. Run `git lfs fetch --all`"}
	} else if err != nil {
		return nil, fmt.Errorf("open a Git LFS object: %w", err)
	}
	return file, nil
}
