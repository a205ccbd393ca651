package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Sync updates the mirror's branches, tags and HEAD to match remote, so that the mirror can be cloned instead of it. It
// always queries the remote, so success also proves that the credentials have read access. It fetches only if a ref has
// changed.
func (m *Mirror) Sync(ctx context.Context, remote Remote) error {
	remoteRefs, err := remote.listRefs(ctx, "HEAD", "refs/heads/*", "refs/tags/*")
	if err != nil {
		return err
	}
	m.markUsed()
	syncErr := m.syncRefs(ctx, remote, remoteRefs)
	if syncErr == nil {
		return nil
	}
	if ctx.Err() != nil {
		return syncErr
	}
	if repaired, err := m.Repair(ctx); !repaired || err != nil {
		return errors.Join(syncErr, err)
	}
	return m.syncRefs(ctx, remote, remoteRefs)
}

func (m *Mirror) syncRefs(ctx context.Context, remote Remote, remoteRefs refListing) error {
	if err := m.writers.Acquire(ctx, fetchSlotCount); err != nil {
		return fmt.Errorf("wait for the mirror: %w", err)
	}
	defer m.writers.Release(fetchSlotCount)

	markerFile, refsHash := filepath.Join(m.dir, "synced"), hashToFileName(remoteRefs.text)
	if m.isEmpty() {
		if err := m.create(remoteRefs.detectObjectFormat()); err != nil {
			return err
		}
	} else if previousHash, _ := os.ReadFile(markerFile); string(previousHash) == refsHash {
		m.syncs.hits.Add(1)
		return nil
	}
	m.syncs.misses.Add(1)
	_ = os.Remove(markerFile)
	m.removeLocks()
	if len(remoteRefs.refs) > 0 {
		if err := m.runFetch(ctx, remote, "+refs/heads/*:refs/heads/*\n+refs/tags/*:refs/tags/*\n", "--prune"); err != nil {
			return err
		}
	}
	if _, err := runGit(ctx, m.Repo(), "", "symbolic-ref", "--", "HEAD", cmp.Or(remoteRefs.head, unbornBranch)); err != nil {
		return err
	}
	const mode = 0o600
	if err := os.WriteFile(markerFile, []byte(refsHash), mode); err != nil {
		return fmt.Errorf("mark the mirror as current: %w", err)
	}
	return nil
}

// removeLocks deletes the lock files of killed git processes. The caller must be the only writer.
func (m *Mirror) removeLocks() {
	m.walkFiles(".", func(path string, _ os.FileInfo) {
		if filepath.Ext(path) == ".lock" {
			_ = os.Remove(path)
		}
	})
}

// walkFiles calls visit for each file under dir, skipping unreadable entries.
func (m *Mirror) walkFiles(dir string, visit func(path string, info os.FileInfo)) {
	_ = filepath.Walk(filepath.Join(m.dir, dir), func(path string, info os.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			visit(path, info)
		}
		return nil
	})
}
