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
	"strings"
)

// ErrCorrupt means that a bundle differs from what was packed.
var ErrCorrupt = errors.New("the stored plan is corrupt")

// CopyBlob writes a blob to w, and returns ErrCorrupt if its content does not match digest.
func (b Bundle) CopyBlob(ctx context.Context, w io.Writer, digest Digest) error {
	blob, err := b.Open(ctx, digest)
	if err != nil {
		return fmt.Errorf("open blob %s: %w", digest, err)
	}
	defer blob.Close()
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(w, hash), blob); err != nil {
		return fmt.Errorf("copy blob %s: %w", digest, err)
	}
	if actual := Digest(hex.EncodeToString(hash.Sum(nil))); actual != digest {
		return fmt.Errorf("%w: a blob has the digest %s (expected %s)", ErrCorrupt, actual, digest)
	}
	return nil
}

// Unpack writes files into root, replacing anything at their paths. It never writes outside root or into a .git
// directory.
func (b Bundle) Unpack(ctx context.Context, root *os.Root, files []File) error {
	for _, file := range files {
		if !fs.ValidPath(file.Path) || isInGitDir(file.Path) {
			return fmt.Errorf("%w: invalid path %q", ErrCorrupt, file.Path)
		}
		if err := b.unpackFile(ctx, root, file); err != nil {
			return fmt.Errorf("unpack %s: %w", file.Path, err)
		}
	}
	return nil
}

func (b Bundle) unpackFile(ctx context.Context, root *os.Root, file File) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	isDir := file.Digest == "" && file.Link == ""
	if info, err := root.Lstat(file.Path); err != nil {
		if err := root.MkdirAll(path.Dir(file.Path), 0o755); err != nil {
			return err
		}
	} else if isDir && info.IsDir() {
		return nil
	} else if err := root.RemoveAll(file.Path); err != nil {
		return err
	}

	switch {
	case isDir:
		return root.Mkdir(file.Path, 0o755)
	case file.Link != "":
		return root.Symlink(file.Link, file.Path)
	}
	mode := fs.FileMode(0o644)
	if file.IsExecutable {
		mode = 0o755
	}
	out, err := root.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(b.CopyBlob(ctx, out, file.Digest), out.Close())
}

func isInGitDir(name string) bool {
	return strings.Contains("/"+strings.ToLower(name)+"/", "/.git/")
}
