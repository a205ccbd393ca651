package providers

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"terrace/runner/internal/providers/protocol"
)

// store is the cache directory. Each package is a separate filesystem mirror under packages/, so that a run sees only
// its selected versions. Packages are added and removed by an atomic rename through staging/.
type store struct {
	dir      string
	maxBytes int64

	mu        sync.Mutex
	pinCounts map[string]int
}

// packageRecord is stored next to a package. The file's modification time is the last use.
type packageRecord struct {
	ZipHash     string `json:"zipHash,omitempty"`
	ContentHash string `json:"contentHash,omitempty"`
	// Bytes is zero for a symbolic link into the operator's mirror.
	Bytes int64 `json:"bytes"`
}

const recordFileName = "package.json"

func (r release) cacheKey() string {
	sum := sha256.Sum256([]byte(r.mirrorPath()))
	return fmt.Sprintf("%.40s-%x", r.provider.Type, sum[:16])
}

// mirrorPath returns the release's relative path in an unpacked mirror.
func (r release) mirrorPath() string {
	return filepath.Join(r.provider.Hostname.ForDisplay(), r.provider.Namespace, r.provider.Type, r.version.String(), platform)
}

func (s *store) emptyDir() string              { return filepath.Join(s.dir, "empty") }
func (s *store) stagingDir() string            { return filepath.Join(s.dir, "staging") }
func (s *store) packageDir(name string) string { return filepath.Join(s.dir, "packages", name) }

// prepare creates the cache directories. It is called before each use, because they may be deleted at any time.
func (s *store) prepare() error {
	err := errors.Join(os.MkdirAll(s.emptyDir(), 0o755), os.MkdirAll(s.stagingDir(), 0o700), os.MkdirAll(s.packageDir(""), 0o755))
	if err != nil {
		return fmt.Errorf("create the provider cache: %w", err)
	}
	return nil
}

func (s *store) createStagingDir() (string, error) {
	if err := s.prepare(); err != nil {
		return "", err
	}
	return os.MkdirTemp(s.stagingDir(), "")
}

func (s *store) readRecord(name string) (packageRecord, error) {
	var record packageRecord
	content, err := os.ReadFile(filepath.Join(s.packageDir(name), recordFileName))
	return record, errors.Join(err, json.Unmarshal(content, &record))
}

// find validates only the total file size. Each run's `init` verifies the hashes.
func (s *store) find(target release) (protocol.Package, bool) {
	dir := s.packageDir(target.cacheKey())
	record, err := s.readRecord(target.cacheKey())
	if err != nil {
		return protocol.Package{}, false
	}
	size, err := sumExecutableBytes(filepath.Join(dir, target.mirrorPath()))
	if err != nil || record.Bytes != 0 && size != record.Bytes {
		return protocol.Package{}, false
	}
	_ = os.Chtimes(filepath.Join(dir, recordFileName), time.Time{}, time.Now())
	return s.buildPackage(target, record), true
}

func (s *store) buildPackage(target release, record packageRecord) protocol.Package {
	return protocol.Package{
		Source: target.provider.String(), Version: target.version.String(), Dir: s.packageDir(target.cacheKey()),
		ZipHash: record.ZipHash, ContentHash: record.ContentHash,
	}
}

// sumExecutableBytes counts only readable, executable files, because the sandbox does not prevent a run from changing a
// mode.
func sumExecutableBytes(dir string) (int64, error) {
	var size int64
	err := filepath.Walk(dir+string(filepath.Separator), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o500 == 0o500 {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// add downloads target from src, and publishes it once it is complete and verified. The caller must be its only writer.
func (s *store) add(ctx context.Context, target release, src source) (protocol.Package, error) {
	artifact, err := src.open(ctx, target)
	if err != nil {
		return protocol.Package{}, err
	}
	if artifact.zip != nil {
		defer artifact.zip.Close()
	}
	stagingDir, err := s.createStagingDir()
	if err != nil {
		return protocol.Package{}, err
	}
	defer os.RemoveAll(stagingDir)

	stagedDir := filepath.Join(stagingDir, "package")
	record, err := artifact.install(filepath.Join(stagedDir, target.mirrorPath()), stagingDir)
	if err != nil {
		return protocol.Package{}, err
	}
	content, err := json.Marshal(record)
	if err = errors.Join(err, os.WriteFile(filepath.Join(stagedDir, recordFileName), content, 0o644)); err != nil {
		return protocol.Package{}, err
	}
	if pkg, ok := s.find(target); ok {
		return pkg, nil // Another process added it first, and its runs may be using the files.
	}
	packageDir := s.packageDir(target.cacheKey())
	_ = os.Rename(packageDir, filepath.Join(stagingDir, "damaged"))
	if err := os.Rename(stagedDir, packageDir); err != nil {
		return protocol.Package{}, err
	}
	return s.buildPackage(target, record), nil
}

func (s *store) pin(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pinCounts[name]++
}

func (s *store) unpin(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pinCounts[name]--; s.pinCounts[name] == 0 {
		delete(s.pinCounts, name)
	}
}

// evict removes the least recently used unpinned packages until the rest fit in maxBytes, and stale staging
// directories. The next call retries failed removals.
func (s *store) evict() {
	type candidate struct {
		name     string
		bytes    int64
		lastUsed time.Time
	}
	var candidates []candidate
	var totalBytes int64
	entries, _ := os.ReadDir(s.packageDir(""))
	for _, entry := range entries {
		record, _ := s.readRecord(entry.Name())
		if info, err := os.Stat(filepath.Join(s.packageDir(entry.Name()), recordFileName)); err == nil && record.Bytes > 0 {
			candidates = append(candidates, candidate{entry.Name(), record.Bytes, info.ModTime()})
			totalBytes += record.Bytes
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return a.lastUsed.Compare(b.lastUsed) })
	for _, victim := range candidates {
		if totalBytes > s.maxBytes && s.removeUnpinned(victim.name) {
			totalBytes -= victim.bytes
		}
	}
	entries, _ = os.ReadDir(s.stagingDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 6*time.Hour {
			_ = os.RemoveAll(filepath.Join(s.stagingDir(), entry.Name()))
		}
	}
}

func (s *store) removeUnpinned(name string) bool {
	trashDir := filepath.Join(s.stagingDir(), rand.Text())
	defer os.RemoveAll(trashDir)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pinCounts[name] > 0 {
		return false
	}
	err := os.Rename(s.packageDir(name), trashDir)
	return err == nil || errors.Is(err, fs.ErrNotExist)
}
