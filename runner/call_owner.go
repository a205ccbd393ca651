package runner

import (
	"context"
	"crypto/sha1" //nolint:gosec // Terragrunt names its caches so.
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"

	"terrace/internal/unit"
)

const terragruntCacheDir = ".terragrunt-cache"

// computeCacheName returns the name of unitDir's directory in any Terragrunt cache.
func computeCacheName(unitDir string) string {
	sum := sha1.Sum([]byte(unitDir)) //nolint:gosec // See the import.
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// findCallOwner returns the directory of the unit for which a shim call in workDir is made, or "" if that is ambiguous.
// The enclosing cache may belong to another unit, so its location is considered last.
func (s *session) findCallOwner(ctx context.Context, workDir string) (unit.Dir, error) {
	r, ownDir := s.run, s.run.spec.Unit.Dir()
	if isDependencyTempDir(workDir) {
		upstreamDir := filepath.Dir(filepath.Dir(workDir))
		if r.tools.Terragrunt.IsLegacy {
			upstreamDir = s.log.waitForUpstreamDir(ctx, workDir)
		}
		path, isInCheckout := r.toRepoPath(upstreamDir)
		if !isInCheckout || unit.Dir(path) == ownDir {
			return "", newUnknownOwnerError(r, workDir)
		}
		return unit.Dir(path), nil
	}
	cacheParent, _, _ := strings.Cut(strings.TrimPrefix(workDir, r.checkout.Root), "/"+terragruntCacheDir+"/")
	enclosingDir := unit.CleanDir(cacheParent)
	elements := strings.Split(workDir, "/")
	for _, candidate := range slices.Concat([]unit.Dir{ownDir, enclosingDir}, r.spec.UnitDirs) {
		if slices.Contains(elements, computeCacheName(r.resolveDir(candidate))) {
			return candidate, nil
		}
	}
	if workDir == r.resolveDir(enclosingDir) && (enclosingDir == ownDir || slices.Contains(r.spec.UnitDirs, enclosingDir)) {
		return enclosingDir, nil
	}
	return "", nil
}

// isDependencyTempDir reports whether dir is a temporary directory in which Terragrunt reads only an upstream's state.
func isDependencyTempDir(dir string) bool {
	return filepath.Base(filepath.Dir(dir)) == terragruntCacheDir && strings.Trim(filepath.Base(dir), "0123456789") == ""
}

func newUnknownOwnerError(r *run, dir string) error {
	return &Failure{
		Summary: "Terragrunt requested outputs, and Terrace cannot determine the unit in this repository that they belong to.",
		Detail:  "The request came from the directory " + r.masker.sanitize(dir) + ".",
	}
}
