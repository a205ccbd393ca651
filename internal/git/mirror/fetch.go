package mirror

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"terrace/internal/gitid"
)

// MissingRefError means that the remote is reachable but does not have Ref.
type MissingRefError struct{ Ref string }

func (e *MissingRefError) Error() string { return "the remote has no " + e.Ref }

// fetchRefPrefix is the namespace of fetched tips, which tell a remote what the mirror already has.
const fetchRefPrefix = "refs/terrace"

// Fetch fetches refs, which must be full ref names, and returns the current commit of each.
func (m *Mirror) Fetch(ctx context.Context, remote Remote, refs ...string) (map[string]gitid.Commit, error) {
	for _, ref := range refs {
		if !strings.HasPrefix(ref, "refs/") || strings.ContainsAny(ref, ":*^~?[\\ \t\r\n\x00") {
			return nil, fmt.Errorf("%q is not the full name of a ref", ref)
		}
	}
	return m.fetchSources(ctx, remote, refs)
}

// Ensure fetches the commits that the mirror lacks. It calls getRemote only if any are missing.
func (m *Mirror) Ensure(ctx context.Context, getRemote func(context.Context) (Remote, error), commits ...gitid.Commit) error {
	if err := validateIDs(commits...); err != nil {
		return err
	}
	m.markUsed()
	missingIDs := m.listMissingCommits(ctx, commits)
	if len(missingIDs) == 0 {
		return nil
	}
	remote, err := getRemote(ctx)
	if err != nil {
		return err
	}
	_, err = m.fetchSources(ctx, remote, missingIDs)
	return err
}

// listMissingCommits treats any error as missing commits; the subsequent fetch reports the cause.
func (m *Mirror) listMissingCommits(ctx context.Context, commits []gitid.Commit) []string {
	var ids []string
	var query strings.Builder
	for _, commit := range commits {
		ids = append(ids, string(commit))
		fmt.Fprintf(&query, "%s^{tree}\n", commit)
	}
	out, err := runGit(ctx, m.Repo(), query.String(), "cat-file", "--batch-check=%(objecttype)")
	types := strings.Split(string(out), "\n")
	if err != nil || len(types) < len(ids) {
		return ids
	}
	var missingIDs []string
	for i, id := range ids {
		if types[i] != "tree" {
			missingIDs = append(missingIDs, id)
		}
	}
	return missingIDs
}

// fetchSources fetches sources, which are refs or commit IDs. Git has one exit status for all failures, so after a failure it
// lists the remote's refs, checks the mirror and retries once.
func (m *Mirror) fetchSources(ctx context.Context, remote Remote, sources []string) (map[string]gitid.Commit, error) {
	if len(sources) == 0 {
		return map[string]gitid.Commit{}, nil
	}
	sources = slices.Compact(slices.Sorted(slices.Values(sources)))
	tips, fetchErr := m.fetchOnce(ctx, remote, sources, "sha1")
	if fetchErr == nil {
		return tips, nil
	}
	refs := slices.DeleteFunc(slices.Clone(sources), isObjectID)
	remoteRefs, err := remote.listRefs(ctx, append(refs, "HEAD")...)
	if err != nil {
		return nil, fetchErr
	}
	for _, ref := range refs {
		if _, ok := remoteRefs.refs[ref]; !ok {
			return nil, &MissingRefError{Ref: ref}
		}
	}
	if _, err := m.Repair(ctx); err != nil {
		return nil, errors.Join(fetchErr, err)
	}
	return m.fetchOnce(ctx, remote, sources, remoteRefs.detectObjectFormat())
}

func (m *Mirror) fetchOnce(
	ctx context.Context, remote Remote, sources []string, objectFormat string,
) (map[string]gitid.Commit, error) {
	slot, release, err := m.acquireSlot(ctx, objectFormat)
	if err != nil {
		return nil, err
	}
	defer release()

	// Hashed names avoid a conflict between refs/heads/a and refs/heads/a/b.
	getLocalRef := func(source string) string {
		return fmt.Sprintf("%s/%d/%s", fetchRefPrefix, slot, hashToFileName(source))
	}
	var refspecs strings.Builder
	for _, source := range sources {
		fmt.Fprintf(&refspecs, "+%s:%s\n", source, getLocalRef(source))
		_ = os.Remove(filepath.Join(m.dir, getLocalRef(source)+".lock")) // Stale lock of a killed git process.
	}
	if err := m.runFetch(ctx, remote, refspecs.String(), "--no-prune"); err != nil {
		return nil, err
	}
	tips := make(map[string]gitid.Commit, len(sources))
	for _, source := range sources {
		file := filepath.Join(m.dir, getLocalRef(source))
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("read the fetched ref: %w", err)
		}
		touchFile(file)
		tips[source] = gitid.Commit(strings.TrimSpace(string(content)))
	}
	return tips, nil
}

func (m *Mirror) runFetch(ctx context.Context, remote Remote, refspecs, pruneFlag string) error {
	_, err := remote.runGit(ctx, m.Repo(), refspecs, "fetch", "--quiet", "--stdin", pruneFlag, "--no-tags",
		"--no-write-fetch-head", "--no-auto-gc", "--no-recurse-submodules", "--no-show-forced-updates", "--", remote.URL)
	return err
}

// acquireSlot waits for a fetch slot and returns it with its release function. Fetches into an empty mirror are
// exclusive, so that the history is downloaded once.
func (m *Mirror) acquireSlot(ctx context.Context, objectFormat string) (int, func(), error) {
	weight := int64(1)
	for {
		if err := m.writers.Acquire(ctx, weight); err != nil {
			return 0, nil, fmt.Errorf("wait for the mirror: %w", err)
		}
		if !m.isEmpty() {
			m.writers.Release(weight - 1)
			weight = 1
			break
		}
		if weight == fetchSlotCount {
			if err := m.create(objectFormat); err != nil {
				m.writers.Release(weight)
				return 0, nil, err
			}
			break
		}
		m.writers.Release(weight)
		weight = fetchSlotCount
	}
	m.markUsed()
	slot := <-m.freeSlots
	return slot, func() {
		m.freeSlots <- slot
		m.writers.Release(weight)
	}, nil
}

func (m *Mirror) isEmpty() bool {
	packs, _ := os.ReadDir(filepath.Join(m.dir, "objects", "pack"))
	isIndex := func(entry os.DirEntry) bool { return strings.HasSuffix(entry.Name(), ".idx") }
	return !m.exists() || !slices.ContainsFunc(packs, isIndex)
}
