package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// Prune removes the mirrors, refs and Git LFS objects that have been unused for maxIdle, and repacks mirrors as needed.
// Every fetch adds a pack, so call it about once an hour.
func (m *Mirrors) Prune(ctx context.Context, maxIdle time.Duration) error {
	entries, err := os.ReadDir(m.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list the mirrors: %w", err)
	}
	var errs []error
	for _, entry := range entries {
		errs = append(errs, m.getOrCreate(entry.Name()).prune(ctx, time.Now().Add(-maxIdle)))
	}
	return errors.Join(errs...)
}

func (m *Mirror) prune(ctx context.Context, cutoff time.Time) error {
	if err := m.writers.Acquire(ctx, fetchSlotCount); err != nil {
		return fmt.Errorf("wait for the mirror: %w", err)
	}
	info, err := os.Stat(m.dir)
	if err != nil || info.ModTime().Before(cutoff) || !m.exists() {
		defer m.writers.Release(fetchSlotCount)
		return m.remove()
	}
	m.removeLocks()
	for _, dir := range []string{fetchRefPrefix, lfsDir} {
		m.walkFiles(dir, func(path string, info os.FileInfo) {
			if info.ModTime().Before(cutoff) {
				_ = os.Remove(path)
			}
		})
	}

	// Fetches continue during the repack. The two-week expiry protects their objects and those written by Merge.
	m.writers.Release(fetchSlotCount - 1)
	repo := withConfig(m.Repo(), Setting{"gc.pruneExpire", "2.weeks.ago"}, Setting{"maintenance.autoDetach", "false"})
	_, gcErr := runGit(ctx, repo, "", "gc", "--auto", "--quiet")
	m.writers.Release(1)
	if infoAfterGC, err := os.Stat(m.dir); err == nil && gcErr == nil && !infoAfterGC.ModTime().Equal(info.ModTime()) {
		_ = os.Chtimes(m.dir, time.Time{}, info.ModTime()) // Repacking does not count as use.
	}
	if gcErr == nil {
		return nil
	}
	if repaired, err := m.Repair(ctx); !repaired || err != nil {
		return errors.Join(gcErr, err)
	}
	return nil
}
