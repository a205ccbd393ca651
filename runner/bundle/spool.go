package bundle

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// The limits of one bundle.
const (
	MaxBytes = 2 << 30
	MaxFiles = 100_000
)

// ErrTooLarge means that a bundle would exceed MaxBytes or MaxFiles.
var ErrTooLarge = errors.New("the plan and the files that it wrote are more than 2 GiB or 100,000 files")

// Spool stores a new bundle's blobs in one unlinked file, so that runs cannot access them and a crash leaves nothing on
// disk.
type Spool struct {
	file  *os.File
	size  int64
	blobs map[Digest]span
}

type span struct{ start, length int64 }

// NewSpool creates a spool on the file system of dir.
func NewSpool(dir string) (*Spool, error) {
	file, err := os.CreateTemp(dir, "spool")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Spool{file: file, blobs: map[Digest]span{}}, nil
}

// Close frees the blobs.
func (s *Spool) Close() error { return s.file.Close() }

// Open returns a reader for the blob with digest. Concurrent reads are safe once no more blobs are added.
func (s *Spool) Open(_ context.Context, digest Digest) (io.ReadCloser, error) {
	blob, ok := s.blobs[digest]
	if !ok {
		return nil, fmt.Errorf("blob %s: %w", digest, fs.ErrNotExist)
	}
	return io.NopCloser(io.NewSectionReader(s.file, blob.start, blob.length)), nil
}

// Add stores content, unless it is already present, and returns its digest.
func (s *Spool) Add(content io.Reader) (Digest, error) {
	hash := sha256.New()
	remaining := MaxBytes - s.size
	length, err := io.Copy(io.MultiWriter(hash, io.NewOffsetWriter(s.file, s.size)), io.LimitReader(content, remaining+1))
	if err != nil {
		return "", err
	}
	if length > remaining {
		return "", ErrTooLarge
	}
	digest := Digest(hex.EncodeToString(hash.Sum(nil)))
	if _, ok := s.blobs[digest]; !ok {
		s.blobs[digest] = span{s.size, length}
		s.size += length
	}
	return digest, nil
}

// AddFile stores the content of the file name in root.
func (s *Spool) AddFile(root *os.Root, name string) (Digest, error) {
	file, err := OpenRegular(root, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return s.Add(file)
}

// OpenRegular opens name in root if it is a regular file. It does not block on a named pipe.
func OpenRegular(root *os.Root, name string) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", name), err, file.Close())
	}
	return file, nil
}

// Selection specifies which files of a checkout go into a bundle.
type Selection struct {
	// Paths are included recursively, except where ShouldSkip returns true.
	Paths      []string
	ShouldSkip func(path string) bool
	ShouldPin  func(path string, info fs.FileInfo) bool
}

// Pack stores the selected files and lists them, each directory before its content. It preserves symbolic links and
// omits special files such as sockets.
func (s *Spool) Pack(ctx context.Context, root *os.Root, selection Selection) ([]File, error) {
	var files []File
	var visit func(name string) error
	visit = func(name string) error {
		if err := ctx.Err(); err != nil || isInGitDir(name) || selection.ShouldSkip(name) {
			return err
		}
		if len(files) == MaxFiles {
			return ErrTooLarge
		}
		info, err := root.Lstat(name)
		if err != nil {
			return err
		}
		file := File{Path: name, IsPinned: !info.IsDir() && selection.ShouldPin(name, info)}
		switch info.Mode().Type() {
		case 0:
			file.IsExecutable = info.Mode()&0o100 != 0
			file.Digest, err = s.AddFile(root, name)
		case fs.ModeSymlink:
			file.Link, err = root.Readlink(name)
		case fs.ModeDir:
			files = append(files, file)
			return forEachChild(root, name, visit)
		default:
			return nil
		}
		files = append(files, file)
		return err
	}
	for _, name := range selection.Paths {
		if err := visit(name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func forEachChild(root *os.Root, dir string, visit func(name string) error) error {
	children, err := fs.ReadDir(root.FS(), dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := visit(path.Join(dir, child.Name())); err != nil {
			return err
		}
	}
	return nil
}
