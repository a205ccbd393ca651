package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"terrace/internal/git/lfs"
	"terrace/runner/sandbox"
)

const (
	// maxOptionalLFSBytes limits the total size of the objects that a run fetches although its unit is not known to read them.
	maxOptionalLFSBytes     = 64 << 20
	maxConcurrentLFSFetches = 8
	// lfsCacheSize is the number of commits whose pointer files are cached.
	lfsCacheSize = 64
)

// pointerFile is a Git LFS pointer in the checkout.
type pointerFile struct {
	lfs.Pointer

	// path is relative to the repository root.
	path string
	mode fs.FileMode
}

// findPointerFiles returns the pointers below dir, except in the directories for whose name shouldSkip is true. It
// recognizes them by content, since .gitattributes may not list them.
func (r *run) findPointerFiles(dir string, shouldSkip func(name string) bool) ([]pointerFile, error) {
	var files []pointerFile
	err := fs.WalkDir(r.root.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || shouldSkip(name)):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		info, err := entry.Info()
		if err != nil || info.Size() < lfs.MinPointerSize || info.Size() > lfs.MaxPointerSize {
			return err
		}
		if pointer, isPointer := lfs.ParsePointer(r.readFilePrefix(name)); isPointer {
			files = append(files, pointerFile{Pointer: pointer, path: name, mode: info.Mode()})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("find the Git LFS pointers in %s: %w", dir, err)
	}
	return files, nil
}

// fetchLFSObjects leaves no pointer in the checkout. It replaces those that the unit reads with their objects, or fails.
// It replaces the others, smallest first, up to maxOptionalLFSBytes, and removes the rest, so that reading one fails.
func (r *run) fetchLFSObjects(ctx context.Context) (err error) {
	files, isCached := r.runner.pointerFiles.Get(r.spec.Commit)
	if !isCached {
		if files, err = r.findPointerFiles(".", func(string) bool { return false }); err != nil {
			return err
		}
		slices.SortStableFunc(files, func(a, b pointerFile) int { return cmp.Compare(a.Size, b.Size) })
		r.runner.pointerFiles.Add(r.spec.Commit, files)
	}
	for _, file := range files {
		if err := r.root.Remove(file.path); err != nil {
			return fmt.Errorf("remove a Git LFS pointer: %w", err)
		}
	}
	var mutex sync.Mutex
	var optionalBytes int64
	r.lfsFiles = make(map[string]bool, len(files))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(maxConcurrentLFSFetches)
	for _, file := range files {
		isRequired := r.readsLFSFile(file.path)
		if !isRequired {
			optionalBytes = min(optionalBytes+file.Size, maxOptionalLFSBytes+1)
		}
		isSelected := isRequired || optionalBytes <= maxOptionalLFSBytes
		group.Go(func() (err error) {
			if isSelected {
				err = r.writeLFSObject(groupCtx, file)
			}
			mutex.Lock()
			defer mutex.Unlock()
			if r.lfsFiles[file.path] = isSelected && err == nil; !isRequired {
				return nil
			}
			if unavailableErr, isUnavailable := errors.AsType[*lfs.UnavailableError](err); isUnavailable {
				return &Failure{Summary: fmt.Sprintf("The unit reads the Git LFS file %s, but %s.", file.path, unavailableErr.Cause)}
			}
			return err
		})
	}
	return group.Wait()
}

func (r *run) readsLFSFile(name string) bool {
	for ancestor := name; ancestor != "."; ancestor = path.Dir(ancestor) {
		if _, isRead := slices.BinarySearch(r.spec.Unit.LFSPaths, ancestor); isRead {
			return true
		}
	}
	return path.Dir(name) == string(r.spec.Unit.Dir())
}

func (r *run) writeLFSObject(ctx context.Context, file pointerFile) error {
	content, err := r.server.OpenLFSObject(ctx, file.Pointer)
	if err != nil {
		return fmt.Errorf("fetch the Git LFS file %s: %w", file.path, err)
	}
	defer content.Close()
	destination, err := r.root.OpenFile(file.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.mode)
	if err != nil {
		return fmt.Errorf("create a Git LFS file: %w", err)
	}
	if err := errors.Join(lfs.CopyVerified(destination, content, file.Pointer), destination.Close()); err != nil {
		return errors.Join(err, r.root.Remove(file.path))
	}
	return nil
}

// explainMissingLFSFile returns err, with a hint if it is a Failure that names a file that fetchLFSObjects removed.
func (r *run) explainMissingLFSFile(err error) error {
	failure, isFailure := errors.AsType[*Failure](err)
	for name, wasFetched := range r.lfsFiles {
		if isFailure && !wasFetched && strings.Contains(failure.Summary+failure.Detail, path.Base(name)) {
			failure.Detail += fmt.Sprintf("\n\nThe Git LFS file %s was not fetched. List it under `reads` in terrace.yaml.", name)
			break
		}
	}
	return err
}

// rejectDownloadedPointers fails if a downloaded module contains a pointer, outside its documentation and tests.
func (t tool) rejectDownloadedPointers() error {
	dataDir, _ := t.run.toRepoPath(t.dataDir())
	unitDir := string(t.run.spec.Unit.Dir())
	for _, dir := range []string{path.Join(dataDir, "modules"), path.Join(unitDir, terragruntCacheDir)} {
		if _, err := t.run.root.Stat(dir); err != nil {
			continue
		}
		files, err := t.run.findPointerFiles(dir, func(name string) bool {
			// A direct child of dir is named after a module call.
			isUnused := slices.Contains([]string{".github", "doc", "docs", "examples", "test", "tests"}, path.Base(name))
			return name == dataDir || isUnused && path.Dir(name) != dir && !sandbox.ContainsPath(name, dataDir)
		})
		if err != nil {
			return err
		} else if len(files) > 0 {
			return &Failure{Summary: fmt.Sprintf("A remote module stores %s in Git LFS, which Terrace fetches only from the unit's own repository. "+
				"Copy the module into this repository, or use a source that contains the file.", path.Base(files[0].path))}
		}
	}
	return nil
}
