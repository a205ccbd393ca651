package providers

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"
)

const (
	zipScheme = "zh:"

	maxPackageBytes = 4 << 30
	maxPackageFiles = 10_000
)

var errTooLarge = fmt.Errorf("the package exceeds the limit of %d GiB or %d files", maxPackageBytes>>30, maxPackageFiles)

// install places the artifact at target. A directory is symlinked, not copied. A zip is hashed while it is downloaded,
// and its files while they are written, so nothing is read twice.
func (a artifact) install(target, scratchDir string) (packageRecord, error) {
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return packageRecord{}, err
	}
	if a.zip == nil {
		return packageRecord{}, os.Symlink(a.dir, target)
	}
	file, err := os.Create(filepath.Join(scratchDir, "zip"))
	if err != nil {
		return packageRecord{}, err
	}
	defer file.Close()
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, sum), io.LimitReader(a.zip, maxPackageBytes))
	if err != nil {
		return packageRecord{}, err
	}
	if size == maxPackageBytes {
		return packageRecord{}, errTooLarge
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return packageRecord{}, fmt.Errorf("open the package: %w", err)
	}
	record, err := extractArchive(archive, target)
	if err != nil {
		return packageRecord{}, fmt.Errorf("unpack the package: %w", err)
	}
	record.ZipHash = zipScheme + hex.EncodeToString(sum.Sum(nil))
	if len(a.hashes) > 0 && !slices.Contains(a.hashes, record.ZipHash) && !slices.Contains(a.hashes, record.ContentHash) {
		return packageRecord{}, fmt.Errorf("the package does not match the checksum published by its source: actual %s and %s, expected %s",
			record.ZipHash, record.ContentHash, strings.Join(a.hashes, " or "))
	}
	return record, nil
}

func extractArchive(archive *zip.Reader, target string) (packageRecord, error) {
	var record packageRecord
	var names []string
	files := map[string]*zip.File{}
	for _, file := range archive.File {
		if file.Mode().IsDir() {
			continue
		}
		// The zip reader enforces each file's declared size.
		record.Bytes += int64(min(file.UncompressedSize64, maxPackageBytes))
		if record.Bytes >= maxPackageBytes || len(names) == maxPackageFiles {
			return packageRecord{}, errTooLarge
		}
		name := path.Clean(file.Name)
		names, files[name] = append(names, name), file
	}
	if err := os.Mkdir(target, 0o755); err != nil {
		return packageRecord{}, err
	}
	root, err := os.OpenRoot(target)
	if err != nil {
		return packageRecord{}, err
	}
	defer root.Close()

	var closeErr error
	record.ContentHash, err = dirhash.Hash1(names, func(name string) (io.ReadCloser, error) {
		return extractFile(root, name, files[name], &closeErr)
	})
	return record, errors.Join(err, closeErr)
}

// extractingReader copies a zip entry to a file as it is read.
type extractingReader struct {
	io.Reader
	src io.Closer
	dst *os.File
	// closeErr receives the error from Close, which dirhash ignores.
	closeErr *error
}

// extractFile writes any entry, including a symbolic link, as a regular read-only file.
func extractFile(root *os.Root, name string, file *zip.File, closeErr *error) (io.ReadCloser, error) {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return nil, err
	}
	src, err := file.Open()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	dst, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o555)
	if err != nil {
		return nil, errors.Join(err, src.Close())
	}
	return extractingReader{io.TeeReader(src, dst), src, dst, closeErr}, nil
}

func (e extractingReader) Close() error {
	*e.closeErr = errors.Join(*e.closeErr, e.dst.Sync(), e.dst.Close(), e.src.Close())
	return *e.closeErr
}
