package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
)

// Mode is the file mode of a tree entry, in git's notation.
type Mode string

// Tree entry modes.
const (
	ModeFile       Mode = "100644"
	ModeExecutable Mode = "100755"
	ModeSymlink    Mode = "120000"
	ModeDir        Mode = "040000"
	ModeSubmodule  Mode = "160000"
)

// ObjectID is the ID of a blob, a tree or a submodule's commit.
type ObjectID string

// Entry is a file, directory, symbolic link or submodule.
type Entry struct {
	// Path is relative to the repository root.
	Path string
	Mode Mode
	ID   ObjectID
}

// IsFile reports whether the entry is a regular file.
func (e Entry) IsFile() bool { return e.Mode == ModeFile || e.Mode == ModeExecutable }

// MaxBlobSize is the size of the largest file that [Tree.Read] returns.
const MaxBlobSize = 8 << 20

// ErrTooLarge is returned for a file that exceeds [MaxBlobSize].
var ErrTooLarge = errors.New("the file is larger than 8 MiB")

// Tree is the content of one revision. It is safe for concurrent use.
type Tree struct {
	entries  []Entry
	byPath   map[string]int
	children map[string][]Entry

	mu        sync.Mutex
	reader    *exec.Cmd
	requests  io.WriteCloser
	responses *bufio.Reader
}

// OpenTree lists the files of rev. Their content can be read until ctx is done or the tree is closed.
func (r Repo) OpenTree(ctx context.Context, rev string) (*Tree, error) {
	listing, err := r.Run(ctx, "ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options", rev)
	if err != nil {
		return nil, err
	}
	tree := parseListing(listing)
	tree.reader = r.Command(ctx, "cat-file", "--batch")
	requests, inErr := tree.reader.StdinPipe()
	responses, outErr := tree.reader.StdoutPipe()
	if err := errors.Join(inErr, outErr, tree.reader.Start()); err != nil {
		return nil, fmt.Errorf("start git cat-file: %w", err)
	}
	tree.requests, tree.responses = requests, bufio.NewReader(responses)
	return tree, nil
}

func parseListing(listing string) *Tree {
	count := strings.Count(listing, "\x00")
	tree := &Tree{
		entries:  make([]Entry, 0, count),
		byPath:   make(map[string]int, count),
		children: map[string][]Entry{},
	}
	for line := range strings.SplitSeq(listing, "\x00") {
		header, name, ok := strings.Cut(line, "\t")
		if !ok {
			continue
		}
		mode, header, _ := strings.Cut(header, " ")
		_, id, _ := strings.Cut(header, " ")
		entry := Entry{Path: name, Mode: Mode(mode), ID: ObjectID(id)}
		dir, _, isNested := strings.CutLast(name, "/")
		if !isNested {
			dir = "."
		}
		tree.byPath[name] = len(tree.entries)
		tree.entries = append(tree.entries, entry)
		tree.children[dir] = append(tree.children[dir], entry)
	}
	return tree
}

// Entries returns all entries in git's order. The caller must not modify the result.
func (t *Tree) Entries() []Entry { return t.entries }

// Children returns the entries of dir, where "." is the root. The caller must not modify the result.
func (t *Tree) Children(dir string) []Entry { return t.children[dir] }

// Lookup returns the entry at path, which must be clean. It does not follow symbolic links.
func (t *Tree) Lookup(path string) (Entry, bool) {
	if path == "." {
		return Entry{Path: path, Mode: ModeDir}, true
	}
	index, ok := t.byPath[path]
	if !ok {
		return Entry{}, false
	}
	return t.entries[index], true
}

// Read returns a file's content, or a symbolic link's target.
func (t *Tree) Read(id ObjectID) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	content, err := t.readBlob(id)
	if err != nil && !errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("read git object %s: %w", id, err)
	}
	return content, err
}

//nolint:wrapcheck // Read wraps.
func (t *Tree) readBlob(id ObjectID) ([]byte, error) {
	if _, err := io.WriteString(t.requests, string(id)+"\n"); err != nil {
		return nil, err
	}
	header, err := t.responses.ReadString('\n')
	if err != nil {
		return nil, err
	}
	size, err := strconv.Atoi(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]))
	if err != nil {
		return nil, fmt.Errorf("unexpected git cat-file response %q", header)
	}
	if size > MaxBlobSize {
		if _, err := t.responses.Discard(size + 1); err != nil {
			return nil, err
		}
		return nil, ErrTooLarge
	}
	content := make([]byte, size+1) // A newline follows the content.
	_, err = io.ReadFull(t.responses, content)
	return content[:size], err
}

// Close stops the git cat-file process. The entries remain available.
func (t *Tree) Close() error {
	if err := errors.Join(t.requests.Close(), t.reader.Wait()); err != nil {
		return fmt.Errorf("stop git cat-file: %w", err)
	}
	return nil
}
