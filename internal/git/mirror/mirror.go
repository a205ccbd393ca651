// Package mirror caches bare clones of remote repositories, and merges and compares commits in them.
//
// A mirror may be deleted or corrupted at any time; the next fetch recreates it.
package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"terrace/internal/git"
)

// fetchSlotCount is the number of concurrent fetches per mirror. Each slot has its own refs, to avoid lock contention.
const fetchSlotCount = 4

// Mirrors is a directory of mirrors. Only one process may use it.
type Mirrors struct {
	dir   string
	syncs syncCounts

	mu     sync.Mutex
	byName map[string]*Mirror
}

// syncCounts are shared by all mirrors in one directory.
type syncCounts struct{ hits, misses atomic.Int64 }

// SyncStats returns how often [Mirror.Sync] found a mirror up to date, and how often it had to fetch.
func (m *Mirrors) SyncStats() (hits, misses int64) {
	return m.syncs.hits.Load(), m.syncs.misses.Load()
}

// New returns the mirrors in dir, which should be absolute. It performs no I/O.
func New(dir string) *Mirrors {
	return &Mirrors{dir: dir, byName: map[string]*Mirror{}}
}

// Open returns the mirror identified by key. It is empty until the first fetch.
func (m *Mirrors) Open(_ context.Context, key string) *Mirror {
	mirror := m.getOrCreate(hashToFileName(key) + ".git")
	mirror.markUsed()
	return mirror
}

func (m *Mirrors) getOrCreate(name string) *Mirror {
	m.mu.Lock()
	defer m.mu.Unlock()
	if mirror, ok := m.byName[name]; ok {
		return mirror
	}
	mirror := &Mirror{
		dir:       filepath.Join(m.dir, name),
		writers:   semaphore.NewWeighted(fetchSlotCount),
		freeSlots: make(chan int, fetchSlotCount),
		syncs:     &m.syncs,
	}
	for slot := range fetchSlotCount {
		mirror.freeSlots <- slot
	}
	m.byName[name] = mirror
	return mirror
}

// Mirror is one bare repository. It is safe for concurrent use.
type Mirror struct {
	dir       string
	writers   *semaphore.Weighted
	freeSlots chan int
	syncs     *syncCounts
}

// Repo returns the repository, for reading objects by ID and for [Merge] and [ComputeDiffID]. Its refs are internal to
// the mirror.
func (m *Mirror) Repo() git.Repo {
	// The ceiling stops git from falling back to a parent repository when the mirror is corrupt.
	env := []string{"GIT_CEILING_DIRECTORIES=" + filepath.Dir(m.dir)}
	return withConfig(git.Repo{Dir: m.dir, Env: env}, Setting{"safe.bareRepository", "all"})
}

// Repair deletes the mirror if it is corrupt, and reports whether it did. Fetch and ReadFiles call it automatically.
// Call it when another operation on Repo fails unexpectedly, then fetch again.
func (m *Mirror) Repair(ctx context.Context) (bool, error) {
	if err := m.writers.Acquire(ctx, fetchSlotCount); err != nil {
		return false, fmt.Errorf("wait for the mirror: %w", err)
	}
	defer m.writers.Release(fetchSlotCount)
	if _, err := runGit(ctx, m.Repo(), "", "fsck", "--no-dangling", "--no-progress"); err == nil {
		return false, nil
	}
	if err := ctx.Err(); err != nil {
		return false, fmt.Errorf("check the mirror: %w", err)
	}
	return true, m.remove()
}

func (m *Mirror) remove() error {
	// Remove HEAD first, so that a partly removed mirror counts as nonexistent.
	_ = os.Remove(filepath.Join(m.dir, "HEAD"))
	if err := os.RemoveAll(m.dir); err != nil {
		return fmt.Errorf("remove the mirror: %w", err)
	}
	return nil
}

func (m *Mirror) exists() bool {
	_, err := os.Stat(filepath.Join(m.dir, "HEAD"))
	return err == nil
}

// repositoryConfig keeps refs loose, because their modification times record their last use. Each fetch is stored as
// one pack, which appears atomically, so a commit that is present has its full history. fsck ignores malformed commit
// metadata, which occurs in real histories and is not corruption.
const repositoryConfig = `[core]
	repositoryformatversion = 1
	bare = true
	logAllRefUpdates = false
[extensions]
	objectFormat = %s
[gc]
	packRefs = false
	autoDetach = false
[fetch]
	unpackLimit = 1
	writeCommitGraph = false
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
[fsck]
	badDate = ignore
	badEmail = ignore
	badName = ignore
	badTimezone = ignore
	missingEmail = ignore
	missingNameBeforeEmail = ignore
	missingSpaceBeforeDate = ignore
	missingSpaceBeforeEmail = ignore
	zeroPaddedDate = ignore
`

// create writes the repository files directly, so that the user's git templates and defaults have no effect.
func (m *Mirror) create(objectFormat string) error {
	const dirMode, fileMode = 0o750, 0o600
	err := errors.Join(
		m.remove(),
		os.MkdirAll(filepath.Join(m.dir, "objects", "pack"), dirMode),
		os.MkdirAll(filepath.Join(m.dir, "refs"), dirMode),
		os.WriteFile(filepath.Join(m.dir, "config"), fmt.Appendf(nil, repositoryConfig, objectFormat), fileMode),
		os.WriteFile(filepath.Join(m.dir, "HEAD"), []byte("ref: "+unbornBranch+"\n"), fileMode),
	)
	if err != nil {
		return fmt.Errorf("create the mirror: %w", err)
	}
	return nil
}

const unbornBranch = "refs/heads/terrace-unborn"

func (m *Mirror) markUsed() { touchFile(m.dir) }

// touchFile updates the modification time of path. It ignores errors, which at worst cause another fetch.
func touchFile(path string) { _ = os.Chtimes(path, time.Time{}, time.Now()) }

func hashToFileName(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}
