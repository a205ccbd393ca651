package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"path"
	"slices"
	"strings"

	"terrace/runner/bundle"
	"terrace/runner/sandbox"
)

// initFingerprintFile is the marker in the data directory for which Terragrunt 1.2.3 and later skip `init`.
const initFingerprintFile = "terragrunt-init-fingerprint"

// sourceVersionFile identifies the version of `terraform.source` that Terragrunt downloaded.
const sourceVersionFile = ".terragrunt-source-version"

// requiredTerragruntEntries are the only entries of Terragrunt's in the working directory that a bundle keeps.
// The version file prevents a second download of a source whose ref may have moved. The manifests list
// the copied files, and `fileset` returns them, so they must exist at apply if they did at plan.
var requiredTerragruntEntries = []string{
	terragruntCacheDir, ".terragrunt-stack", sourceVersionFile, ".terragrunt-source-manifest", ".terragrunt-module-manifest",
}

// packBundle adds the files written and the modules downloaded during planning to the bundle.
func (p *planRun) packBundle(ctx context.Context) error {
	changedPaths, err := p.checkout.ListChangedPaths()
	if err != nil {
		return err
	}
	workDir, _ := p.toRepoPath(p.tool.dir)
	dataDir, _ := p.toRepoPath(p.tool.dataDir())
	unitCacheName := computeCacheName(p.unitDir())
	otherStackDirs := map[string]bool{}
	for _, dir := range p.spec.UnitDirs {
		if strings.Contains(string(dir), ".terragrunt-stack/") && !sandbox.ContainsPath(string(dir), string(p.spec.Unit.Dir())) {
			otherStackDirs[string(dir)] = true
		}
	}

	manifest := &p.plan.Bundle.Manifest
	manifest.Version, manifest.Tools, manifest.Checkout = bundle.Version, p.tools.Versions(), p.checkout.Root
	manifest.Files, err = p.plan.spool.Pack(ctx, p.root, bundle.Selection{
		Paths: changedPaths,
		ShouldSkip: func(name string) bool {
			dir, base := path.Dir(name), path.Base(name)
			switch {
			case p.lfsFiles[name] && !p.isModifiedSincePlanStart(name):
				return true
			case dir == dataDir:
				return !p.isRequiredDataEntry(name)
			case dir == workDir && strings.HasPrefix(base, ".terragrunt-"):
				return !slices.Contains(requiredTerragruntEntries, base)
			case path.Base(dir) == terragruntCacheDir:
				return base != unitCacheName
			}
			return otherStackDirs[name] || base == ".terraform" && name != dataDir
		},
		ShouldPin: func(name string, info fs.FileInfo) bool {
			return name == path.Join(workDir, lockFile) || !info.ModTime().Before(p.startTime)
		},
	})
	return err
}

func (p *planRun) isModifiedSincePlanStart(name string) bool {
	info, err := p.root.Lstat(name)
	return err != nil || !info.ModTime().Before(p.startTime)
}

// isRequiredDataEntry reports whether the apply may need name, a direct child of the data directory: the downloaded
// modules, the selected workspace, or a file that a hook or a provider wrote, such as an archive. The rest is private to
// Terragrunt or to `init`: providers are symbolic links, the backend record holds tokens, and markers suppress `init`.
func (p *planRun) isRequiredDataEntry(name string) bool {
	switch base := path.Base(name); {
	case base == "modules", base == "environment":
		return true
	case base == "providers", base == backendRecordFile, strings.HasPrefix(strings.TrimPrefix(base, "."), "terragrunt-"):
		return false
	}
	_, isCreatedByInit := p.initCreatedPaths.Load(name)
	return !isCreatedByInit
}

// listDataEntries returns the repository paths of the direct children of the data directory, if it exists.
func (t tool) listDataEntries() []string {
	dataDir, _ := t.run.toRepoPath(t.dataDir())
	entries, _ := fs.ReadDir(t.run.root.FS(), dataDir)
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = path.Join(dataDir, entry.Name())
	}
	return paths
}

// removeInitMarkers returns files without the markers that suppress `init`, which bundles of earlier releases contain.
func removeInitMarkers(files []bundle.File) []bundle.File {
	return slices.DeleteFunc(slices.Clone(files), func(file bundle.File) bool { return path.Base(file.Path) == initFingerprintFile })
}

// checkSourceVersion fails if Terragrunt has downloaded another version of a remote source over the bundle's files,
// as it does when a new release matches `terraform.version`. The apply would read that release's scripts and templates.
func (a *applyRun) checkSourceVersion() error {
	for _, file := range a.planBundle.Manifest.Files {
		if path.Base(file.Path) != sourceVersionFile {
			continue
		}
		version := a.readFilePrefix(file.Path)
		// A remote source's version is encoded like a cache's name. A local source's is longer, and differs between checkouts.
		isRemote := len(version) == len(computeCacheName(""))
		if sum := sha256.Sum256(version); isRemote && hex.EncodeToString(sum[:]) != string(file.Digest) {
			return &Failure{Summary: "`terraform.source` resolves to another version than it did for the plan. Plan again."}
		}
	}
	return nil
}
