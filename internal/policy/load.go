package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxBytes = 16 << 20
	maxFiles = 2000
)

var (
	errNoRego   = errors.New("there is no .rego file at this path")
	errTooLarge = fmt.Errorf("a policy may have at most %d files and %d MiB", maxFiles, maxBytes>>20)
)

// Policy is a named set of files. A policy that failed to load fails every plan.
type Policy struct {
	name  string
	files map[string][]byte
	err   error
}

// New returns a policy made of files, keyed by path from the policy directory. It ignores files that are neither Rego
// nor data.
func New(name string, files map[string][]byte) Policy {
	policy, size, hasRego := Policy{name: name, files: map[string][]byte{}}, 0, false
	for file, content := range files {
		if isPolicyFile(file) {
			policy.files[file] = bytes.TrimPrefix(content, []byte("\uFEFF"))
			size, hasRego = size+len(content), hasRego || isRego(file)
		}
	}
	switch {
	case !hasRego:
		policy.err = errNoRego
	case size > maxBytes || len(policy.files) > maxFiles:
		policy.err = errTooLarge
	}
	return policy
}

// LoadFromDisk loads the directory or single file at policyPath on the server.
func LoadFromDisk(name, policyPath string) Policy {
	return LoadFromFS(name, os.DirFS(filepath.Dir(policyPath)), filepath.Base(policyPath))
}

// LoadFromFS loads the directory or single file at root in fsys.
func LoadFromFS(name string, fsys fs.FS, root string) Policy {
	files, remaining := map[string][]byte{}, maxBytes
	err := fs.WalkDir(fsys, root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relativePath := strings.TrimPrefix(file, root+"/")
		switch {
		case file == root:
			relativePath = path.Base(file)
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".."):
			return fs.SkipDir // A mounted ConfigMap keeps a second copy of each file here.
		case entry.Type() == fs.ModeSymlink && !strings.HasPrefix(entry.Name(), "..") && isDir(fsys, file):
			return fmt.Errorf("%s is a symbolic link to a directory, which is not followed; list that directory as a policy", relativePath)
		}
		if entry.IsDir() || !isPolicyFile(relativePath) {
			return nil
		}
		files[relativePath], err = readLimited(fsys, file, remaining+1)
		if remaining -= len(files[relativePath]); remaining < 0 || len(files) > maxFiles {
			return errTooLarge
		}
		return err
	})
	if err != nil {
		return Policy{name: name, err: fmt.Errorf("the policy could not be read: %w", err)}
	}
	return New(name, files)
}

func isDir(fsys fs.FS, name string) bool {
	info, err := fs.Stat(fsys, name)
	return err == nil && info.IsDir()
}

func readLimited(fsys fs.FS, name string, limit int) ([]byte, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

func isPolicyFile(file string) bool { return isRego(file) || isData(file) }

func isRego(file string) bool { return path.Ext(file) == ".rego" }

func isData(file string) bool {
	return strings.HasPrefix(file, dataDir+"/") && slices.Contains([]string{".json", ".yaml", ".yml"}, path.Ext(file))
}
